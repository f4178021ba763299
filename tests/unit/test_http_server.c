#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/text.h"
#include "http/server.h"

#define REQUEST(line) line " HTTP/1.1\r\nHost: h\r\n"
#define PATIENCE (20 * CLOCK_SECOND)
#define MAX_CLIENTS 16

static struct http_server *server;
static struct sockaddr_in address;

static void refuse(struct http_exchange *exchange, const struct error *why)
{
    http_respond(exchange, error_code_http_status(why->code), "text/plain", bytes_of_text(why->message));
}

/* /echo answers with the body, of 8 bytes at most. /stream ends its stream, /cut does not, and /hold waits
 * until the client has left. Any other path is answered with its query, and its body is left unread. */
static void handle(struct http_exchange *exchange, const struct http_request *request,
                   void *context __attribute__((unused)))
{
    AUTO_BUFFER body = {0};
    struct error err;
    if (text_equal(request->path, "/echo")) {
        if (http_read_all(exchange, 8, &body, &err))
            http_respond(exchange, 200, "text/plain", buffer_bytes(&body));
        else
            refuse(exchange, &err);
    } else if (strstr("/stream /cut /hold", request->path)) {
        http_begin(exchange, 200, "text/plain");
        if (!http_write(exchange, bytes_of_text(""), CLOCK_NEVER, &err)
            || !http_write(exchange, bytes_of_text("piece"), CLOCK_NEVER, &err))
            return;
        if (text_equal(request->path, "/hold"))
            io_wait(http_socket(exchange), POLLRDHUP, CLOCK_NEVER);
        if (text_equal(request->path, "/stream"))
            http_end(exchange);
    } else {
        http_respond(exchange, 200, "text/plain", bytes_of_text(request->query));
    }
}

static int start(void **state __attribute__((unused)))
{
    AUTO_BUFFER bound = {0};
    struct error err;
    struct rlimit files;
    socklen_t length = sizeof(address);
    int listener = http_listen_tcp("127.0.0.1:0", &bound, &err);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &length), 0);
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){2 * MAX_CLIENTS, files.rlim_max}), 0);
    server = http_server_start(&listener, 1, &(struct http_handler){handle, refuse}, &err);
    return setrlimit(RLIMIT_NOFILE, &files);
}

static int stop(void **state __attribute__((unused)))
{
    if (server)
        http_server_stop(TAKE(server), clock_now());
    return 0;
}

static void say(int fd, const char *text)
{
    assert_true(io_write_all(fd, text, strlen(text), CLOCK_NEVER));
}

static int call(const char *text)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    say(fd, text);
    return fd;
}

/* Reads up to the end of `text`, and no further. */
static void expect(int fd, const char *text)
{
    AUTO_BUFFER seen = {0};
    while (!bytes_contain(buffer_bytes(&seen), text))
        if (!io_wait(fd, POLLIN, clock_after(PATIENCE)) || io_read_into(fd, &seen, 1) <= 0)
            fail_msg("\"%s\" did not come, only \"%s\"", text, buffer_text(&seen));
}

static void expect_end(int fd)
{
    char byte;
    assert_true(io_wait(fd, POLLIN, clock_after(PATIENCE)));
    assert_int_equal(read(fd, &byte, 1), 0);
}

static void pipelined_requests_are_answered_in_order(void **state __attribute__((unused)))
{
    AUTO_FD fd = call(REQUEST("GET /other?one") "\r\n");
    say(fd, REQUEST("PUT /echo") "Content-Length: 3\r\n\r\ntwo" REQUEST("GET /stream") "\r\n");
    say(fd, REQUEST("HEAD /other?four") "Connection: close\r\n\r\n");
    expect(fd, "\r\n\r\none");
    expect(fd, "\r\n\r\ntwo");
    expect(fd, "\r\n\r\n5\r\npiece\r\n0\r\n\r\n");
    expect(fd, "Content-Length: 4\r\n");
    expect(fd, "\r\n\r\n");
    expect_end(fd);
}

static void a_body_left_unread_is_not_taken_for_a_request(void **state __attribute__((unused)))
{
    AUTO_FD fd = call(REQUEST("PUT /other?first") "Content-Length: 32\r\n\r\n" REQUEST("GET /other") "\r\n");
    expect(fd, "Connection: close\r\n\r\nfirst");
    expect_end(fd);
}

static void continue_is_sent_only_for_a_body_that_is_wanted(void **state __attribute__((unused)))
{
    AUTO_FD fd = call(REQUEST("PUT /echo") "Expect: 100-continue\r\nContent-Length: 8\r\n\r\n");
    expect(fd, "HTTP/1.1 100 Continue\r\n\r\n");
    say(fd, "12345678" REQUEST("PUT /echo") "Expect: 100-continue\r\nContent-Length: 9\r\n\r\n");
    expect(fd, "12345678HTTP/1.1 413 ");
}

static void a_chunked_body_is_held_to_the_limit(void **state __attribute__((unused)))
{
    AUTO_FD fd = call(REQUEST("PUT /echo") "Transfer-Encoding: chunked\r\n\r\n5\r\n12345\r\n4\r\n6789");
    expect(fd, "HTTP/1.1 413 ");
}

static void an_unfinished_stream_cannot_pass_for_a_whole_one(void **state __attribute__((unused)))
{
    AUTO_FD chunked = call(REQUEST("GET /cut") "\r\n");
    expect(chunked, "piece\r\n");
    expect_end(chunked);

    AUTO_FD whole = call("GET /stream HTTP/1.0\r\n\r\n");
    expect(whole, "\r\n\r\npiece");
    expect_end(whole);

    AUTO_FD cut = call("GET /cut HTTP/1.0\r\n\r\n");
    AUTO_BUFFER seen = {0};
    ssize_t count;
    while ((count = io_read_into(cut, &seen, KIB)) > 0)
        continue;
    assert_true(count < 0 && errno == ECONNRESET);
}

static void a_full_server_drops_dawdlers_before_it_refuses(void **state __attribute__((unused)))
{
    int dawdlers[MAX_CLIENTS];
    int busy[MAX_CLIENTS];
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        dawdlers[i] = call("");
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        busy[i] = call(REQUEST("GET /hold") "\r\n");
        expect(busy[i], "piece");
        expect_end(dawdlers[i]);
    }
    AUTO_FD extra = call(REQUEST("GET /other") "\r\n");
    expect(extra, "HTTP/1.1 429 ");
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        close(dawdlers[i]);
        close(busy[i]);
    }
}

static void stopping_ends_idle_connections_and_late_requests(void **state __attribute__((unused)))
{
    AUTO_FD idle = call("");
    assert_true(http_server_idle_since(server) <= clock_now());
    AUTO_FD busy = call(REQUEST("GET /hold") "\r\n");
    expect(busy, "piece\r\n");
    assert_true(http_server_idle_since(server) == CLOCK_NEVER);

    int64_t deadline = clock_after(100);
    http_server_stop(TAKE(server), deadline);
    assert_true(clock_now() >= deadline);
    expect_end(idle);
    expect_end(busy);
}

static void a_bad_listening_address_is_named(void **state __attribute__((unused)))
{
    static const char *const cases[] = {"", "8787", ":8787", "127.0.0.1:", "127.0.0.1:65536", "::1:80"};
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_BUFFER bound = {0};
        struct error err;
        assert_int_equal(http_listen_tcp(cases[i], &bound, &err), -1);
        assert_non_null(strstr(err.hint, "HOST:PORT"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(pipelined_requests_are_answered_in_order, start, stop),
        cmocka_unit_test_setup_teardown(a_body_left_unread_is_not_taken_for_a_request, start, stop),
        cmocka_unit_test_setup_teardown(continue_is_sent_only_for_a_body_that_is_wanted, start, stop),
        cmocka_unit_test_setup_teardown(a_chunked_body_is_held_to_the_limit, start, stop),
        cmocka_unit_test_setup_teardown(an_unfinished_stream_cannot_pass_for_a_whole_one, start, stop),
        cmocka_unit_test_setup_teardown(a_full_server_drops_dawdlers_before_it_refuses, start, stop),
        cmocka_unit_test_setup_teardown(stopping_ends_idle_connections_and_late_requests, start, stop),
        cmocka_unit_test(a_bad_listening_address_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
