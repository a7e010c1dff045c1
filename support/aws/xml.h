/* EC2's replies as trees of elements, without attributes or namespaces. */
#pragma once

#include <berth/values.h>

enum { EC2_XML_MAX_BYTES = 64 << 20, EC2_XML_MAX_DEPTH = 32, EC2_XML_MAX_ELEMENTS = 2000000 };

typedef struct ec2_xml {
    const char *name;
    const char *text; /* NULL if it is empty or the element has children */
    struct ec2_xml *parent, *first, *last, *next;
} ec2_xml;

/* Returns the root. Refuses a document type declaration, and so all entities but the predefined ones. */
const ec2_xml *ec2_xml_parse(berth_arena *arena, const char *bytes, size_t size, berth_error *err);
/* The first element at a path such as "instanceState/name", or NULL. `from` may be NULL. */
const ec2_xml *ec2_xml_find(const ec2_xml *from, const char *path);
/* Its text, or NULL. */
const char *ec2_xml_text(const ec2_xml *from, const char *path);
/* The next sibling of the same name, or NULL. */
const ec2_xml *ec2_xml_next(const ec2_xml *element);

/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name cannot be put in parentheses */
#define EC2_XML_EACH(item, from, path)                                                                                 \
    for (const ec2_xml *item = ec2_xml_find(from, path); item; item = ec2_xml_next(item))
/* NOLINTEND(bugprone-macro-parentheses) */
