/* Reads fixed-width records, as mainframes and banks write them. A message may hold several. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "penstock.h"

const penstock_info penstock_about = {
    .version = "1.0.0",
    .description = "Reads fixed-width records",
    .options = {{"layout", "Each field as NAME:BYTES, or NAME:BYTES.DECIMALS for a zoned decimal, with spaces between."}},
};

enum { MAX_FIELDS = 500, MAX_DIGITS = 38, TEXT = -1 };

static struct field {
    penstock_text name;
    size_t width;
    long decimals;
} fields[MAX_FIELDS];

static size_t field_count, record_width;
static char reason[200];

const char *penstock_configure(void) {
    const char *problem = "`layout` must look like \"account:8 amount:9.2\"";
    field_count = record_width = 0;
    for (const char *rest = penstock_option("layout", ""); *(rest += strspn(rest, " \n"));) {
        const char *colon = strchr(rest, ':');
        if (!colon || field_count == MAX_FIELDS) {
            return problem;
        }
        char *end;
        long width = strtol(colon + 1, &end, 10);
        long decimals = *end == '.' ? strtol(end + 1, &end, 10) : TEXT;
        if (width < 1 || width > 65535 || (decimals != TEXT && (decimals < 0 || width > MAX_DIGITS))) {
            return problem;
        }
        fields[field_count++] = (struct field){{rest, colon - rest}, width, decimals};
        record_width += width;
        rest = end;
    }
    return field_count ? NULL : problem;
}

static penstock_text trimmed(const char *data, size_t length) {
    for (; length && *data == ' '; data++) {
        length--;
    }
    while (length && data[length - 1] == ' ') {
        length--;
    }
    return (penstock_text){length ? data : NULL, length};
}

/* The point is implied, and the last digit may carry the sign: { and A to I, or } and J to R. */
static bool add_zoned(const struct field *field, penstock_text digits) {
    static const char LAST[] = "0123456789{ABCDEFGHI}JKLMNOPQR";
    const char *last = memchr(LAST, digits.data[digits.length - 1], sizeof LAST - 1);
    for (size_t at = 0; at + 1 < digits.length; at++) {
        last = digits.data[at] >= '0' && digits.data[at] <= '9' ? last : NULL;
    }
    if (last) {
        char number[MAX_DIGITS + 32];
        snprintf(number, sizeof number, "%s%.*s%de-%ld", last - LAST >= 20 ? "-" : "", (int)digits.length - 1,
                 digits.data, (int)(last - LAST) % 10, field->decimals);
        penstock_field(field->name, penstock_string(number));
    }
    return last;
}

static const char *add_record(const char *data) {
    penstock_row();
    for (const struct field *field = fields; field < fields + field_count; data += field++->width) {
        penstock_text value = trimmed(data, field->width);
        if (field->decimals == TEXT || !value.data) {
            penstock_field(field->name, value);
        } else if (!add_zoned(field, value)) {
            snprintf(reason, sizeof reason, "`%.*s` is not a zoned decimal", (int)field->name.length, field->name.data);
            return reason;
        }
    }
    return NULL;
}

const char *penstock_decode(penstock_text message) {
    for (size_t at = 0; at < message.length;) {
        if (message.length - at < record_width || memchr(message.data + at, '\n', record_width)) {
            snprintf(reason, sizeof reason, "the record at byte %zu is shorter than %zu bytes", at, record_width);
            return reason;
        }
        const char *problem = add_record(message.data + at);
        if (problem) {
            return problem;
        }
        for (at += record_width; at < message.length && (message.data[at] == '\r' || message.data[at] == '\n');) {
            at++;
        }
    }
    return NULL;
}
