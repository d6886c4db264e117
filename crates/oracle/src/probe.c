/* The program that calls into the vendor's libraries. It only ever runs inside the sandbox.
 *
 *   probe file FILE     prints the identity that the emulator selects for a config file
 *   probe name NAME     the same for a name from its catalog
 *   probe model         verifies a one-node graph, which makes the architecture model print its values
 */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *library;

static void fail(const char *reason) {
    printf("\nprobe: %s\n", reason);
    exit(1);
}

static void load(const char *name) {
    library = dlopen(name, RTLD_NOW);
    if (!library) fail(dlerror());
}

static void *function(const char *name) {
    void *address = dlsym(library, name);
    if (!address) fail(dlerror());
    return address;
}

static void ask_parser(const char *chooser, const char *argument) {
    /* The parser's state is global, so a zeroed buffer serves as its object. */
    static uint64_t parser[512];
    static struct {
        char name[80];
        uint32_t words[5];
        char room_to_spare[924];
    } config;

    load("libEmulator.so");
    void (*choose)(void *, const char *) = function(chooser);
    void (*get)(void *, void *) = function("_ZN11StateParser9getConfigEP17_VSimulatorConfig");
    choose(parser, argument);
    get(parser, &config);
    uint32_t *word = config.words;
    printf("\nprobe: selected %x %x %x %x %x\n", word[0], word[1], word[2], word[3], word[4]);
}

/* Only calls, types and constants of Khronos's OpenVX 1.3 and its neural-network extension are used. */
static void ask_model(void) {
    enum { INT8 = 0x2, RELU = 0x1d002 };

    load("libOpenVX.so");
    void *(*create_context)(void) = function("vxCreateContext");
    void *(*create_graph)(void *) = function("vxCreateGraph");
    void *(*tensor)(void *, size_t, const size_t *, int32_t, int8_t) = function("vxCreateTensor");
    void *(*activation)(void *, void *, int32_t, float, float, void *) = function("vxActivationLayer");
    int32_t (*verify)(void *) = function("vxVerifyGraph");

    void *context = create_context();
    void *graph = create_graph(context);
    const size_t shape[] = {4, 4, 2, 1};
    activation(graph, tensor(context, 4, shape, INT8, 0), RELU, 0, 0, tensor(context, 4, shape, INT8, 0));
    if (verify(graph) != 0) fail("the one-node graph did not verify");
}

int main(int count, char **arguments) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (count == 3 && strcmp(arguments[1], "file") == 0)
        ask_parser("_ZN11StateParser24chooseTargetByConfigFileEPKc", arguments[2]);
    else if (count == 3 && strcmp(arguments[1], "name") == 0)
        ask_parser("_ZN11StateParser18chooseTargetByNameEPKc", arguments[2]);
    else if (count == 2 && strcmp(arguments[1], "model") == 0)
        ask_model();
    else
        fail("usage: probe file FILE | probe name NAME | probe model");
    fflush(stdout);
    /* The simulator's exit handlers only free its gigabytes. */
    _Exit(0);
}
