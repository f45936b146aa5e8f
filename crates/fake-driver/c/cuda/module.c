// Modules and libraries. A library is a module with no context; each context that uses it gets a copy.
#include <inttypes.h>
#include <stdio.h>

#include "driver.h"

struct function {
    struct module *module;
    char *name;
    uint64_t stack_bytes, code_bytes;
    int uses_malloc;
    uint64_t address; // of its code, once loaded
};

struct module {
    struct context *context;
    struct module *library;
    struct function *functions;
    size_t count;
    bool uses_malloc;
    struct regions *code;
    uint64_t code_room;
    LIST_ENTRY(module) link;
};

static LIST_HEAD(, module) modules;

static void add_function(struct module *module, struct function function) {
    if (!(module->functions = realloc(module->functions, (module->count + 1) * sizeof function))) abort();
    function.module = module;
    module->functions[module->count++] = function;
    module->uses_malloc |= function.uses_malloc;
}

static struct module *new_module(struct context *context, struct module *library) {
    struct module *module = NEW(struct module, .context = context, .library = library);
    LIST_INSERT_HEAD(&modules, module, link);
    return module;
}

static void unload(struct module *module) {
    LIST_REMOVE(module, link);
    regions_destroy(&module->code);
    for (size_t i = 0; !module->library && i < module->count; i++) free(module->functions[i].name);
    free(module->functions);
    free(module);
}

static CUresult parse(struct module **out, struct context *context, const char *image) {
    REQUIRE(out && image);
    struct module *module = new_module(context, NULL);
    struct function next = {0};
    for (int length; sscanf(image, "%ms %" SCNu64 " %" SCNu64 " %d%n", &next.name, &next.stack_bytes, &next.code_bytes,
                            &next.uses_malloc, &length) == 4;
         image += length)
        add_function(module, next);
    if (!module->count || image[strspn(image, " \n")]) {
        unload(module);
        return CUDA_ERROR_INVALID_IMAGE;
    }
    *out = module;
    return CUDA_SUCCESS;
}

static CUresult find(struct module *module, const char *name, struct function **function) {
    REQUIRE(module && name && function);
    for (size_t i = 0; i < module->count; i++) {
        if (strcmp(module->functions[i].name, name) != 0) continue;
        *function = &module->functions[i];
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

static struct module *copy_for(struct context *context, struct module *library) {
    struct module *module;
    LIST_FOREACH(module, &modules, link) {
        if (module->library == library && module->context == context) return module;
    }
    module = new_module(context, library);
    for (size_t i = 0; i < library->count; i++) add_function(module, library->functions[i]);
    return module;
}

static struct function *function_in(struct context *context, struct function *handle) {
    struct module *module = handle->module;
    return module->context ? handle : &copy_for(context, module)->functions[handle - module->functions];
}

// A module's kernels share granules.
static CUresult load_code(struct function *function) {
    if (function->address || !function->code_bytes) return CUDA_SUCCESS;
    struct module *module = function->module;
    if (function->code_bytes > module->code_room) {
        TRY(regions_grow(&module->code, module->context->device, function->code_bytes, TRANSIENT));
        module->code_room = module->code->region->range.size;
    }
    struct range granules = module->code->region->range;
    function->address = granules.start + granules.size - module->code_room;
    module->code_room -= function->code_bytes;
    return CUDA_SUCCESS;
}

CUresult function_prepare(struct function *handle, struct stream *stream, const char **name) {
    struct context *context = stream->context;
    if (!handle) return CUDA_ERROR_INVALID_HANDLE;
    struct function *function = function_in(context, handle);
    if (function->module->context != context) return CUDA_ERROR_INVALID_HANDLE;
    TRY(capture_check_stream(stream));
    *name = function->name;
    context->malloc_loaded |= function->module->uses_malloc;
    if (stream->capture) graph_need_stack(stream->capture->graph, function->stack_bytes);
    else TRY(context_fit_stacks(context, function->stack_bytes));
    TRY(load_code(function));
    return function->uses_malloc ? context_need_heap(context) : CUDA_SUCCESS;
}

void modules_end_context(struct context *context) {
    for (struct module *module = LIST_FIRST(&modules), *next; module; module = next) {
        next = LIST_NEXT(module, link);
        if (module->context == context) unload(module);
    }
}

// A module takes some code memory at once: here, its first kernel's.
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER_CONTEXT;
    TRY(parse(module, context, image));
    CUresult result = load_code(&(*module)->functions[0]);
    if (result) unload(*module);
    return result;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, UNUSED unsigned count, UNUSED int *options,
                            UNUSED void **values) {
    return cuModuleLoadData(module, image);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image) { return cuModuleLoadData(module, image); }

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER;
    TRY(find(module, name, function));
    REQUIRE(module->context);
    return load_code(*function);
}

CUresult cuModuleUnload(CUmodule module) {
    ENTER;
    REQUIRE(module && module->context && !module->library);
    unload(module);
    return CUDA_SUCCESS;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, UNUSED int *jit_options, UNUSED void **jit_values,
                           UNUSED unsigned jit_count, UNUSED int *options, UNUSED void **values,
                           UNUSED unsigned count) {
    ENTER;
    return parse(library, NULL, image);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    ENTER;
    return find(library, name, kernel);
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library) {
    ENTER_CONTEXT;
    REQUIRE(module && library && !library->context);
    *module = copy_for(context, library);
    return CUDA_SUCCESS;
}

// Any line of the image can stand for a variable, with its code bytes as the size.
CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *bytes, CUlibrary library, const char *name) {
    ENTER_CONTEXT;
    struct function *variable;
    TRY(find(library, name, &variable));
    TRY(load_code(variable = function_in(context, variable)));
    if (address) *address = variable->address;
    if (bytes) *bytes = variable->code_bytes;
    return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library) {
    ENTER;
    REQUIRE(library && !library->context);
    for (struct module *module = LIST_FIRST(&modules), *next; module; module = next) {
        next = LIST_NEXT(module, link);
        if (module->library == library) unload(module);
    }
    unload(library);
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    ENTER_CONTEXT;
    REQUIRE(function && kernel);
    return load_code(*function = function_in(context, kernel));
}

// A launch takes either kind of handle, but each query takes only its own.
enum handle_kind { KERNEL_HANDLE, FUNCTION_HANDLE };

static CUresult check_handle(const struct function *handle, enum handle_kind wanted) {
    if (!handle) return CUDA_ERROR_INVALID_HANDLE;
    enum handle_kind kind = handle->module->context ? FUNCTION_HANDLE : KERNEL_HANDLE;
    return kind == wanted ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult get_name(const char **name, const struct function *handle, enum handle_kind kind) {
    ENTER;
    TRY(check_handle(handle, kind));
    *name = handle->name;
    return CUDA_SUCCESS;
}

static CUresult get_attribute(int *value, int attribute, const struct function *handle, enum handle_kind kind) {
    ENTER;
    TRY(check_handle(handle, kind));
    *value = attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES ? handle->stack_bytes : 0;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetName(const char **name, CUkernel kernel) { return get_name(name, kernel, KERNEL_HANDLE); }
CUresult cuFuncGetName(const char **name, CUfunction function) { return get_name(name, function, FUNCTION_HANDLE); }

CUresult cuKernelGetAttribute(int *value, int attribute, CUkernel kernel, UNUSED CUdevice device) {
    return get_attribute(value, attribute, kernel, KERNEL_HANDLE);
}

CUresult cuFuncGetAttribute(int *value, int attribute, CUfunction function) {
    return get_attribute(value, attribute, function, FUNCTION_HANDLE);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size) {
    ENTER;
    if (settings.old_driver) return CUDA_ERROR_NOT_SUPPORTED;
    TRY(check_handle(kernel, KERNEL_HANDLE));
    return kernel_parameter(kernel->name, index, offset, size);
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    interference_call_back(BEFORE_PARAMETER_INFO);
    ENTER;
    if (settings.old_driver) return CUDA_ERROR_NOT_SUPPORTED;
    TRY(check_handle(function, FUNCTION_HANDLE));
    return kernel_parameter(function->name, index, offset, size);
}
