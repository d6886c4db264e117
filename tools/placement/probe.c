/* Verifies small graphs on the vendor's simulator, through ovxlib.
 *
 * Standard input holds one statement a line; shapes list the fastest axis first:
 *
 *   graph NAME
 *   tensor input|constant|output|inner TYPE none|asymmetric|channel|channel-asymmetric SCALE ZERO DIM...
 *   node OPERATOR INPUT,... OUTPUT,... PARAMETER=VALUE,...
 *   verify
 *
 * Each graph answers "@graph NAME" and "@accepted" or "@refused STAGE". With VIV_VX_DEBUG_LEVEL=1 the
 * driver prints the engine of each operation between the two. The process ends with its input, so the
 * small allocations are never freed.
 */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "vsi_nn_pub.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MOST 16
#define SECONDS_PER_GRAPH 120

enum storage { INTEGERS, REAL, INTEGER_LIST, SIZE_LIST };

#define PARAMETER(field, storage) {#field, offsetof(vsi_nn_nn_param_t, field), storage}
#define INTS(field) PARAMETER(field, INTEGERS)
#define WINDOW(op) INTS(op.stride), INTS(op.pad), INTS(op.dilation), INTS(op.group), INTS(op.multiplier)

static const struct { const char *name; size_t offset; enum storage storage; } parameters[] = {
    WINDOW(conv1d), WINDOW(conv2d), WINDOW(grouped_conv1d), WINDOW(grouped_conv2d),
    INTS(fcl.axis), INTS(fcl.weights),
    INTS(pool.type), INTS(pool.ksize), INTS(pool.stride), INTS(pool.pad), INTS(pool.round_type),
    INTS(softmax.axis), PARAMETER(softmax.beta, REAL),
    INTS(concat.axis), INTS(gather.axis), INTS(swish.type), PARAMETER(swish.beta, REAL),
    INTS(resize.type), INTS(resize.size), INTS(resize.half_pixel_centers), INTS(resize.align_corners),
    INTS(reduce.type), INTS(reduce.axis_num), INTS(reduce.keep_dim), PARAMETER(reduce.axis, INTEGER_LIST),
    INTS(permute.dim_num), PARAMETER(permute.perm, INTEGER_LIST),
    INTS(reshape2.dim_num), PARAMETER(reshape2.size, SIZE_LIST),
    INTS(squeeze.axis_num), PARAMETER(squeeze.axis, INTEGER_LIST),
    INTS(split.axis), INTS(split.slices_num), PARAMETER(split.slices, INTEGER_LIST),
    INTS(tile.multiples_num), PARAMETER(tile.multiples, INTEGER_LIST),
    INTS(pad2.mode), INTS(pad2.dim_num),
    PARAMETER(pad2.front_size, INTEGER_LIST), PARAMETER(pad2.back_size, INTEGER_LIST),
    INTS(strided_slice.begin_dims_num), PARAMETER(strided_slice.begin_dims, INTEGER_LIST),
    INTS(strided_slice.end_dims_num), PARAMETER(strided_slice.end_dims, INTEGER_LIST),
    INTS(strided_slice.stride_dims_num), PARAMETER(strided_slice.stride_dims, INTEGER_LIST),
    PARAMETER(clip.min, REAL), PARAMETER(clip.max, REAL),
    PARAMETER(tanh.scale_a, REAL), PARAMETER(tanh.scale_b, REAL),
    PARAMETER(hard_sigmoid.alpha, REAL), PARAMETER(hard_sigmoid.beta, REAL),
    PARAMETER(multiply.scale, REAL), PARAMETER(divide.scale, REAL), PARAMETER(dropout.ratio, REAL),
    PARAMETER(activation.leaky_ratio, REAL), PARAMETER(batch_norm.eps, REAL),
};

static const struct { const char *name; vsi_nn_type_e code; } types[] = {
    {"u8", VSI_NN_TYPE_UINT8},    {"i8", VSI_NN_TYPE_INT8},     {"i32", VSI_NN_TYPE_INT32},
    {"f16", VSI_NN_TYPE_FLOAT16}, {"f32", VSI_NN_TYPE_FLOAT32}, {"bool", VSI_NN_TYPE_BOOL8},
};

static vsi_nn_graph_t *graph;
static vsi_nn_tensor_id_t tensors[MOST], inputs[MOST], outputs[MOST];
static unsigned tensor_count, input_count, output_count;

static void fail(const char *what, const char *word) {
    fprintf(stderr, "probe: %s: %s\n", what, word);
    exit(2);
}

static char *next_word(void) { return strtok(NULL, " \n"); }

static unsigned read_list(char *text, int32_t *values) {
    unsigned count = 0;
    while (*text && count < MOST) {
        values[count++] = strtol(text, &text, 10);
        text += *text == ',';
    }
    return count;
}

static void quantise(vsi_nn_tensor_attr_t *attr, const char *kind, float scale, int zero) {
    vsi_nn_dtype_t *dtype = &attr->dtype;
    if (!strcmp(kind, "asymmetric")) {
        dtype->qnt_type = VSI_NN_QNT_TYPE_AFFINE_ASYMMETRIC;
        dtype->scale = scale;
        dtype->zero_point = zero;
    } else if (strcmp(kind, "none")) {
        size_t channels = attr->size[attr->dim_num - 1];
        float *scales = calloc(channels, sizeof *scales);
        int32_t *zeros = calloc(channels, sizeof *zeros);
        for (size_t i = 0; i < channels; i++) {
            scales[i] = scale * (1 + i % 2);
            zeros[i] = zero;
        }
        dtype->qnt_type = strcmp(kind, "channel") ? VSI_NN_QNT_TYPE_AFFINE_PERCHANNEL_ASYMMETRIC
                                                  : VSI_NN_QNT_TYPE_AFFINE_PERCHANNEL_SYMMETRIC;
        dtype->scales = scales;
        dtype->zero_points = zeros;
        dtype->scale_dim = dtype->zero_points_dim = channels;
        dtype->channel_dim = attr->dim_num - 1;
    }
}

/* Small positive values: the driver drops work whose weights are all zero. */
static uint8_t *constant_data(const vsi_nn_tensor_attr_t *attr) {
    size_t count = 1, width = vsi_nn_TypeGetBytes(attr->dtype.vx_type);
    for (unsigned i = 0; i < attr->dim_num; i++) count *= attr->size[i];
    uint8_t *data = calloc(count, width);
    vsi_nn_dtype_t plain = {.vx_type = attr->dtype.vx_type};
    for (size_t i = 0; i < count; i++) vsi_nn_Float32ToDtype(1 + i % 3, data + i * width, &plain);
    return data;
}

static void add_tensor(void) {
    char *role = next_word(), *type = next_word(), *quantisation = next_word(), *word;
    float scale = atof(next_word());
    int zero = atoi(next_word());
    vsi_nn_tensor_attr_t attr = {.is_const = !strcmp(role, "constant"), .vtl = !strcmp(role, "inner")};
    while ((word = next_word()) && attr.dim_num < VSI_NN_MAX_DIM_NUM) attr.size[attr.dim_num++] = atoi(word);
    for (size_t i = 0; i < COUNT(types); i++)
        if (!strcmp(type, types[i].name)) attr.dtype.vx_type = types[i].code;
    if (!attr.dtype.vx_type) fail("unknown type", type);
    quantise(&attr, quantisation, scale, zero);
    uint8_t *data = attr.is_const ? constant_data(&attr) : NULL;
    vsi_nn_tensor_id_t id = vsi_nn_AddTensor(graph, VSI_NN_TENSOR_ID_AUTO, &attr, data);
    free(data);
    tensors[tensor_count++] = id;
    if (!strcmp(role, "input")) inputs[input_count++] = id;
    if (!strcmp(role, "output")) outputs[output_count++] = id;
}

static void set_parameter(vsi_nn_node_t *node, char *name) {
    char *text = strchr(name, '=');
    *text++ = 0;
    size_t i = 0;
    while (i < COUNT(parameters) && strcmp(name, parameters[i].name)) i++;
    if (i == COUNT(parameters)) fail("unknown parameter", name);
    void *field = (char *)&node->nn_param + parameters[i].offset;
    if (parameters[i].storage == REAL) {
        *(float *)field = atof(text);
    } else if (parameters[i].storage == INTEGERS) {
        read_list(text, field);
    } else {
        int32_t *values = calloc(MOST, sizeof *values);
        vsi_size_t *sizes = calloc(MOST, sizeof *sizes);
        for (unsigned n = read_list(text, values); n--;) sizes[n] = values[n];
        *(void **)field = parameters[i].storage == SIZE_LIST ? (void *)sizes : values;
    }
}

static void add_node(void) {
    char *name = next_word(), *word;
    int32_t in[MOST], out[MOST];
    unsigned ins = read_list(next_word(), in), outs = read_list(next_word(), out);
    vsi_nn_op_t op = 0;
    while (op < VSI_NN_OP_NUM && strcmp(name, vsi_nn_OpGetName(op))) op++;
    if (op == VSI_NN_OP_NUM) fail("unknown operator", name);
    int variadic = op == VSI_NN_OP_CONCAT || op == VSI_NN_OP_SPLIT;
    vsi_nn_node_t *node = vsi_nn_AddNode(graph, op, variadic ? ins : 0, variadic ? outs : 0, NULL);
    for (unsigned i = 0; i < ins; i++) node->input.tensors[i] = tensors[in[i]];
    for (unsigned i = 0; i < outs; i++) node->output.tensors[i] = tensors[out[i]];
    node->vx_param.overflow_policy = VX_CONVERT_POLICY_SATURATE;
    while ((word = next_word())) set_parameter(node, word);
}

static const char *verify(void) {
    vsi_nn_SetGraphInputs(graph, inputs, input_count);
    vsi_nn_SetGraphOutputs(graph, outputs, output_count);
    if (vsi_nn_SetupGraph(graph, TRUE) != VSI_SUCCESS) return "refused setup";
    return vsi_nn_VerifyGraph(graph) == VSI_SUCCESS ? "accepted" : "refused verify";
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    vsi_nn_context_t context = vsi_nn_CreateContext();
    if (!context) fail("no context", "is VSIMULATOR_CONFIG set?");
    printf("\n@chip %s stream_processor=%u evis=%d\n", context->config.target_name,
           context->config.support_stream_processor, context->config.evis.ver);
    char line[1024];
    while (fgets(line, sizeof line, stdin)) {
        char *statement = strtok(line, " \n");
        if (!statement) continue;
        if (!strcmp(statement, "graph")) {
            printf("\n@graph %s\n", next_word());
            alarm(SECONDS_PER_GRAPH); /* The driver hangs on some graphs. */
            graph = vsi_nn_CreateGraph(context, MOST, MOST);
            tensor_count = input_count = output_count = 0;
        } else if (!strcmp(statement, "tensor")) {
            add_tensor();
        } else if (!strcmp(statement, "node")) {
            add_node();
        } else if (!strcmp(statement, "verify")) {
            printf("\n@%s\n", verify());
            vsi_nn_ReleaseGraph(&graph);
        } else {
            fail("unknown statement", statement);
        }
    }
    return 0;
}
