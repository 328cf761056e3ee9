#include <string.h>

#include "penstock.h"

const penstock_info penstock_about = {
    .version = "0.1.0",
    .description = "Reads messages such as `id=1 desk=rates`",
    .options = {{"separator", "The character between pairs. A space by default."}},
};

static const char *separator;

const char *penstock_configure(void) {
    separator = penstock_option("separator", " ");
    return strlen(separator) == 1 ? NULL : "`separator` must be one character";
}

/* Adds any number of rows. Returning a string rejects the message. */
const char *penstock_decode(penstock_text message) {
    const char *end = message.data + message.length;
    penstock_row();
    for (const char *pair = message.data; pair <= end;) {
        const char *next = memchr(pair, *separator, end - pair);
        next = next ? next : end;
        const char *sign = memchr(pair, '=', next - pair);
        if (!sign) {
            return "a pair has no `=`";
        }
        penstock_field((penstock_text){pair, sign - pair}, (penstock_text){sign + 1, next - sign - 1});
        pair = next + 1;
    }
    return NULL;
}
