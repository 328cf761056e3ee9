/* What a plugin includes. A function that returns a string returns NULL, or else what is wrong. */
#ifndef PENSTOCK_H
#define PENSTOCK_H

#include <stdbool.h>
#include <stddef.h>

/* Bytes with no terminator, which last for the call. `data` is NULL for a null. */
typedef struct {
    const char *data;
    size_t length;
} penstock_text;

typedef struct {
    const char *name;
    const char *description;
} penstock_option_info;

typedef struct {
    const char *version;
    const char *description;
    /* Ends at the first with no name. */
    penstock_option_info options[32];
} penstock_info;

/* Every plugin defines these two. */
extern const penstock_info penstock_about;
const char *penstock_configure(void);

/* A string or a file as it is, and anything else as JSON. It lasts for good. */
const char *penstock_option(const char *name, const char *fallback);
penstock_text penstock_string(const char *terminated);
void penstock_log(const char *message);

/* A deserializer defines this. It calls `penstock_row` before the fields of each row. */
const char *penstock_decode(penstock_text message);
void penstock_row(void);
/* Both are UTF-8. The host casts the value to its column's type. */
void penstock_field(penstock_text name, penstock_text value);
/* Makes the message's rows delete by their keys. */
void penstock_delete(void);

/* A parser defines this, which gets the fields that `from` names. With no write, it gives null. */
const char *penstock_parse(const penstock_text *inputs, size_t count);
/* Leaves the row out of the store. */
void penstock_filter_out(void);

typedef struct {
    penstock_text name;
    penstock_text type;
} penstock_column;

/* A sink defines these. Cells are text. `first` is set for the first row of a file. */
extern const char penstock_extension[];
void penstock_encode(const penstock_column *columns, const penstock_text *cells, size_t count, bool first);

/* Adds to a parser's value, or to a sink's file. */
void penstock_write(penstock_text bytes);

#endif
