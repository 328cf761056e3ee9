#include <string.h>

#include "penstock.h"

const penstock_info penstock_about = {
    .version = "0.1.0",
    .description = "Gives the domain of an email address",
    .options = {{"ignore", "A domain whose rows are left out."}},
};

static const char *ignore;

const char *penstock_configure(void) {
    ignore = penstock_option("ignore", NULL);
    return NULL;
}

/* Gets the fields that `from` names. Returning a string rejects the message. */
const char *penstock_parse(const penstock_text *inputs, size_t count) {
    if (!count || !inputs[0].data) {
        return NULL;
    }
    size_t start = inputs[0].length;
    while (start && inputs[0].data[start - 1] != '@') {
        start--;
    }
    if (!start) {
        return "the address has no `@`";
    }
    penstock_text domain = {inputs[0].data + start, inputs[0].length - start};
    if (ignore && strlen(ignore) == domain.length && !memcmp(ignore, domain.data, domain.length)) {
        penstock_filter_out();
    }
    penstock_write(domain);
    return NULL;
}
