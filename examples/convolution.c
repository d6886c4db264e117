/* Builds a 1x1 uint8 convolution with the SDK's ovxlib, and writes it as network_binary.nb.
 * docs/sandbox.md shows how to run it through `npuscope compile`. */
#include <stdio.h>
#include <stdlib.h>

#include "vsi_nn_pub.h"

static vsi_nn_tensor_id_t tensor(vsi_nn_graph_t *graph, vsi_nn_type_e type, unsigned rank, const int *size, void *data) {
    vsi_nn_tensor_attr_t attributes = {.dim_num = rank, .is_const = data != NULL};
    for (unsigned axis = 0; axis < rank; axis++) attributes.size[axis] = size[axis];
    attributes.dtype.vx_type = type;
    attributes.dtype.qnt_type = VSI_NN_QNT_TYPE_AFFINE_ASYMMETRIC;
    attributes.dtype.scale = 1;
    return vsi_nn_AddTensor(graph, VSI_NN_TENSOR_ID_AUTO, &attributes, data);
}

int main(void) {
    const int image[] = {4, 4, 2, 1}, kernel[] = {1, 1, 2, 2}, channels[] = {2};
    uint8_t weights[] = {1, 2, 3, 4};
    int32_t bias[] = {0, 1};

    vsi_nn_graph_t *graph = vsi_nn_CreateGraph(vsi_nn_CreateContext(), 4, 1);
    vsi_nn_node_t *node = vsi_nn_AddNode(graph, VSI_NN_OP_CONV2D, 3, 1, NULL);
    vsi_nn_conv2d_param *convolution = &node->nn_param.conv2d;
    convolution->weights = 2;
    convolution->group = 1;
    for (int axis = 0; axis < 2; axis++)
        convolution->ksize[axis] = convolution->stride[axis] = convolution->dilation[axis] = 1;
    node->input.tensors[0] = tensor(graph, VSI_NN_TYPE_UINT8, 4, image, NULL);
    node->input.tensors[1] = tensor(graph, VSI_NN_TYPE_UINT8, 4, kernel, weights);
    node->input.tensors[2] = tensor(graph, VSI_NN_TYPE_INT32, 1, channels, bias);
    node->output.tensors[0] = tensor(graph, VSI_NN_TYPE_UINT8, 4, image, NULL);
    vsi_nn_SetGraphInputs(graph, node->input.tensors, 1);
    vsi_nn_SetGraphOutputs(graph, node->output.tensors, 1);

    size_t size = 0;
    if (vsi_nn_SetupGraph(graph, FALSE) != VSI_SUCCESS || vsi_nn_GenerateNBG(graph, NULL, &size) != VSI_SUCCESS) return 1;
    void *model = calloc(1, size);
    if (vsi_nn_GenerateNBG(graph, model, &size) != VSI_SUCCESS) return 1;
    FILE *file = fopen("network_binary.nb", "wb");
    return !file || fwrite(model, 1, size, file) != size || fclose(file) != 0;
}
