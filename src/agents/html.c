#include "agents/html.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define BLANKS " \t\r\n\f"
#define MAX_LINK 500

static const char *const hidden[] = {"script", "style", "svg", "template"};
static const char *const blocks[] = {"article", "blockquote", "br",  "dd",      "div",   "dt",
                                     "h1",      "h2",         "h3",  "h4",      "h5",    "h6",
                                     "li",      "p",          "pre", "section", "title", "tr"};
static const char *const cells[] = {"td", "th"};
static const char *const entities[][2] = {
    {"&amp;", "&"},   {"&lt;", "<"},    {"&gt;", ">"},     {"&quot;", "\""}, {"&apos;", "'"},
    {"&nbsp;", " "},  {"&mdash;", "—"}, {"&ndash;", "–"},  {"&lsquo;", "‘"}, {"&rsquo;", "’"},
    {"&ldquo;", "“"}, {"&rdquo;", "”"}, {"&hellip;", "…"},
};

static const char *find_name(const char *const *names, size_t count, const char *tag)
{
    for (size_t i = 0; i < count; i++)
        if (strncasecmp(tag, names[i], strlen(names[i])) == 0 && strchr(BLANKS "/>", tag[strlen(names[i])]))
            return names[i];
    return NULL;
}

static void put_gap(struct buffer *out, char gap)
{
    if (out->length > 0 && out->data[out->length - 1] == ' ')
        out->data[out->length - 1] = (uint8_t)gap;
    else if (out->length > 0 && out->data[out->length - 1] != '\n')
        buffer_put_u8(out, (uint8_t)gap);
}

static void put_code_point(struct buffer *out, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t more = (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buffer_put_u8(out, (uint8_t)(leads[more] | point >> 6 * more));
    while (more-- > 0)
        buffer_put_u8(out, 0x80 | (point >> 6 * more & 0x3f));
}

/* Gives what follows it. */
static const char *put_character(struct buffer *out, const char *at)
{
    for (size_t i = 0; *at == '&' && i < COUNT(entities); i++) {
        if (text_starts_with(at, entities[i][0])) {
            buffer_put_text(out, entities[i][1]);
            return at + strlen(entities[i][0]);
        }
    }
    if (text_starts_with(at, "&#")) {
        char *end;
        bool hex = tolower((unsigned char)at[2]) == 'x';
        unsigned long point = strtoul(at + 2 + hex, &end, hex ? 16 : 10);
        if (*end == ';' && point >= ' ' && point <= 0x10ffff) {
            put_code_point(out, (uint32_t)point);
            return end + 1;
        }
    }
    buffer_put_u8(out, (uint8_t)*at);
    return at + 1;
}

static void note_link(struct buffer *link, const char *tag, const char *end)
{
    const char *at = memmem(tag, (size_t)(end - tag), "href=", strlen("href="));
    buffer_clear(link);
    if (!at)
        return;
    at += strlen("href=");
    for (at += *at == '"' || *at == '\''; at < end && !strchr(BLANKS "\"'", *at) && link->length < MAX_LINK;)
        at = put_character(link, at);
}

static const char *after(const char *found, const char *start, size_t length)
{
    return found ? found + length : strchr(start, '\0');
}

static const char *skip_element(const char *at, const char *name)
{
    while ((at = strchrnul(at, '<'))[0] && !(at[1] == '/' && find_name(&name, 1, at + 2)))
        at++;
    return at;
}

/* Gives what follows it. */
static const char *take_tag(struct buffer *out, struct buffer *link, const char *at)
{
    if (text_starts_with(at, "<!--"))
        return after(strstr(at, "-->"), at, strlen("-->"));
    bool closing = at[1] == '/';
    const char *tag = at + 1 + closing, *end = strchrnul(tag, '>'),
               *name = find_name(hidden, COUNT(hidden), tag);
    if (name && !closing && *end && end[-1] != '/')
        return skip_element(end, name);
    bool anchor = find_name((const char *const[]){"a"}, 1, tag);
    if (find_name(blocks, COUNT(blocks), tag) || find_name(cells, COUNT(cells), tag))
        put_gap(out, find_name(cells, COUNT(cells), tag) ? ' ' : '\n');
    if (anchor && closing && link->length > 0 && link->data[0] != '#')
        buffer_put_format(out, " (%s)", buffer_text(link));
    if (anchor)
        note_link(link, tag, end);
    return end + (*end != '\0');
}

void html_put_text(struct buffer *out, const char *page)
{
    AUTO_BUFFER link = {0};
    while (*page) {
        if (*page == '<' && page[1] && (isalpha((unsigned char)page[1]) || strchr("/!?", page[1]))) {
            page = take_tag(out, &link, page);
        } else if (strchr(BLANKS, *page)) {
            put_gap(out, ' ');
            page++;
        } else {
            page = put_character(out, page);
        }
    }
}
