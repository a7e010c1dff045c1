/* Builds a tree from expat's events. A document is read whole or refused, so a cut reply is never a short listing. */
#include "support/aws/xml.h"

#include <expat.h>
#include <glib.h>
#include <string.h>

typedef struct {
    XML_Parser parser;
    berth_arena *arena;
    ec2_xml document, *open;
    GString *text;
    int depth, elements;
    const char *refusal;
} builder;

static void refuse(builder *b, const char *why) {
    b->refusal = why;
    XML_StopParser(b->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes G_GNUC_UNUSED) {
    builder *b = context;
    if (++b->depth > EC2_XML_MAX_DEPTH) refuse(b, berth_format(b->arena, "more than %d levels", EC2_XML_MAX_DEPTH));
    if (++b->elements > EC2_XML_MAX_ELEMENTS)
        refuse(b, berth_format(b->arena, "more than %d elements", EC2_XML_MAX_ELEMENTS));
    const char *colon = strrchr(name, ':');
    ec2_xml *element = berth_alloc(b->arena, sizeof *element);
    element->name = berth_format(b->arena, "%s", colon ? colon + 1 : name);
    element->parent = b->open;
    *(b->open->last ? &b->open->last->next : &b->open->first) = element;
    b->open->last = element;
    b->open = element;
    g_string_truncate(b->text, 0);
}

static void on_text(void *context, const char *text, int size) {
    builder *b = context;
    g_string_append_len(b->text, text, size);
}

static void on_end(void *context, const char *name G_GNUC_UNUSED) {
    builder *b = context;
    if (!b->open->first && b->text->len) b->open->text = berth_format(b->arena, "%s", b->text->str);
    b->open = b->open->parent;
    b->depth--;
}

static void on_doctype(void *context, const char *name G_GNUC_UNUSED, const char *system G_GNUC_UNUSED,
                       const char *public G_GNUC_UNUSED, int has_subset G_GNUC_UNUSED) {
    refuse(context, "a document type declaration");
}

const ec2_xml *ec2_xml_parse(berth_arena *arena, const char *bytes, size_t size, berth_error *err) {
    if (size > EC2_XML_MAX_BYTES) {
        berth_fail(err, "more than %d MiB", EC2_XML_MAX_BYTES >> 20);
        return NULL;
    }
    builder *b = berth_alloc(arena, sizeof *b);
    *b = (builder){.parser = XML_ParserCreate(NULL), .arena = arena, .open = &b->document, .text = g_string_new(NULL)};
    XML_SetUserData(b->parser, b);
    XML_SetElementHandler(b->parser, on_start, on_end);
    XML_SetCharacterDataHandler(b->parser, on_text);
    XML_SetStartDoctypeDeclHandler(b->parser, on_doctype);
    bool whole = XML_Parse(b->parser, bytes, (int)size, XML_TRUE) == XML_STATUS_OK;
    if (!whole) berth_fail(err, "%s", b->refusal ? b->refusal : XML_ErrorString(XML_GetErrorCode(b->parser)));
    XML_ParserFree(b->parser);
    g_string_free(b->text, TRUE);
    return whole ? b->document.first : NULL;
}

static const ec2_xml *first_named(const ec2_xml *element, const char *name, size_t length) {
    while (element && (strncmp(element->name, name, length) != 0 || element->name[length])) element = element->next;
    return element;
}

const ec2_xml *ec2_xml_find(const ec2_xml *from, const char *path) {
    while (from && *path) {
        size_t length = strcspn(path, "/");
        from = first_named(from->first, path, length);
        path += length + (path[length] == '/');
    }
    return from;
}

const char *ec2_xml_text(const ec2_xml *from, const char *path) {
    const ec2_xml *element = ec2_xml_find(from, path);
    return element ? element->text : NULL;
}

const ec2_xml *ec2_xml_next(const ec2_xml *element) {
    return first_named(element->next, element->name, strlen(element->name));
}
