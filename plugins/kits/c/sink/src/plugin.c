#include "penstock.h"

const penstock_info penstock_about = {
    .version = "0.1.0",
    .description = "Writes CSV files",
    .options = {{"separator", "The text between fields. A comma by default."}},
};

const char penstock_extension[] = "csv";

static const char *separator;

const char *penstock_configure(void) {
    separator = penstock_option("separator", ",");
    return NULL;
}

static void write_cell(penstock_text cell, bool is_last) {
    if (cell.data) {
        penstock_write(penstock_string("\""));
        for (size_t at = 0; at < cell.length; at++) {
            penstock_write(cell.data[at] == '"' ? penstock_string("\"\"") : (penstock_text){cell.data + at, 1});
        }
        penstock_write(penstock_string("\""));
    }
    penstock_write(penstock_string(is_last ? "\n" : separator));
}

/* Writes one row. `first` is set at the start of a file. */
void penstock_encode(const penstock_column *columns, const penstock_text *cells, size_t count, bool first) {
    for (size_t index = 0; first && index < count; index++) {
        write_cell(columns[index].name, index + 1 == count);
    }
    for (size_t index = 0; index < count; index++) {
        write_cell(cells[index], index + 1 == count);
    }
}
