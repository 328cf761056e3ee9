/* Runs `penstock_parse` over a batch. */
#include <stdlib.h>

#include "common.h"

static size_t input_count;
static bool filtered;

void penstock_filter_out(void) { filtered = true; }

void exports_penstock_plugin_parser_configure(exports_penstock_plugin_parser_request_t *request,
                                              exports_penstock_plugin_parser_result_list_string_error_t *result) {
    const char *problem = kit_start(request->options.ptr, request->options.len);
    result->is_err = problem;
    if (problem) {
        result->val.err = kit_halt(problem);
        return;
    }
    input_count = request->inputs.len;
    result->val.ok = (wit_list_string_t){kit_allocate(input_count, sizeof(wit_string_t)), input_count};
    for (size_t index = 0; index < input_count; index++) {
        wit_string_dup(&result->val.ok.ptr[index], "text");
    }
}

/* The bindings do not free an empty list. */
static void *unless_empty(void *items, size_t count) {
    if (count) {
        return items;
    }
    free(items);
    return NULL;
}

void exports_penstock_plugin_parser_parse(exports_penstock_plugin_parser_borrow_batch_t batch,
                                          exports_penstock_plugin_parser_result_parsed_error_t *result) {
    const size_t width = input_count;
    uint32_t rows = penstock_plugin_types_method_batch_rows(batch);
    wit_list_option_string_t *columns = kit_allocate(width, sizeof *columns);
    penstock_text *inputs = kit_allocate(width, sizeof *inputs);
    for (size_t index = 0; index < width; index++) {
        penstock_plugin_types_method_batch_read_strings(batch, index, 0, rows, &columns[index]);
    }
    penstock_plugin_types_batch_drop_borrow(batch);

    wit_option_string_t *cells = kit_allocate(rows, sizeof *cells);
    penstock_plugin_types_list_fault_t faults = {kit_allocate(rows, sizeof *faults.ptr), 0};
    wit_list_u32_t left_out = {kit_allocate(rows, sizeof *left_out.ptr), 0};
    for (uint32_t row = 0; row < rows; row++) {
        for (size_t index = 0; index < width; index++) {
            inputs[index] = kit_cell(columns[index].ptr[row]);
        }
        filtered = kit_written = false;
        kit_output.len = 0;
        const char *reason = penstock_parse(inputs, width);
        if (reason) {
            faults.ptr[faults.len++] = (penstock_plugin_types_fault_t){row, kit_copy(penstock_string(reason))};
        } else if (filtered) {
            left_out.ptr[left_out.len++] = row;
        } else if (kit_written) {
            cells[row] = (wit_option_string_t){true, kit_copy(kit_text(kit_output))};
        }
    }
    for (size_t index = 0; index < width; index++) {
        wit_list_option_string_free(&columns[index]);
    }
    free(columns);
    free(inputs);
    faults.ptr = unless_empty(faults.ptr, faults.len);
    left_out.ptr = unless_empty(left_out.ptr, left_out.len);
    penstock_plugin_types_cells_t strings = {PENSTOCK_PLUGIN_TYPES_CELLS_STRINGS, .val.strings = {cells, rows}};
    result->is_err = false;
    result->val.ok = (exports_penstock_plugin_parser_parsed_t){{.cells = strings, .faults = faults}, left_out};
}
