/* What a proxy writes to each side, byte for byte. Both peers' words wait in sockets before it runs. */
#include <ctype.h>
#include <sys/socket.h>

#include "base/io.h"
#include "http/exchange.h"
#include "http/proxy.h"
#include "unit.h"

#define GET "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"
#define UPGRADE "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"

struct trial {
    const char *request;
    const char *response;
    const char *origin_gets; /* NULL for anything */
    const char *client_gets;
    enum http_sequel sequel;
    const char *failure; /* a part of the message */
    bool origin_reusable;
    bool filtered;
};

/* Doubles each letter as a capital, one at a time. */
static bool shout(struct http_proxy *proxy, struct buffer *input, bool last, struct buffer *output,
                  struct error *err)
{
    (void)proxy;
    (void)last;
    (void)err;
    if (input->length > 0)
        buffer_put_format(output, "%c%c", toupper(input->data[0]), toupper(input->data[0]));
    buffer_drop(input, 1);
    return true;
}

static void expect_received(int fd, const char *expected)
{
    AUTO_BUFFER received = {0};
    io_read_into(fd, &received, 64 * KIB);
    if (expected)
        assert_string_equal(buffer_text(&received), expected);
    close(fd);
}

static void run(struct trial trial)
{
    int near[2], far[2];
    struct error err = {0};
    struct http_request request;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, near), 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, far), 0);
    assert_true(io_write_all(near[0], trial.request, strlen(trial.request), 0));
    assert_true(io_write_all(far[0], trial.response, strlen(trial.response), 0));
    shutdown(far[0], SHUT_WR);

    AUTO_CONNECTION client = {near[1]};
    AUTO_CONNECTION origin = {far[1]};
    AUTO(http_exchange) exchange = http_exchange_new(&client);
    assert_true(http_exchange_receive(exchange, &request, &err));
    AUTO_DRAFT draft = http_draft_of(http_request_head(exchange));
    struct http_proxy proxy = {&origin, -1, 200, true, .filter = trial.filtered ? shout : NULL};
    bool passed = http_proxy_run(&proxy, exchange, &draft, &err);
    if (passed != !trial.failure || (trial.failure && !strstr(err.message, trial.failure)))
        fail_msg("%s: %s", trial.response, err.message);
    assert_int_equal(http_exchange_sequel(exchange), trial.sequel);
    assert_int_equal(proxy.origin_reusable, trial.origin_reusable);
    expect_received(far[0], trial.origin_gets);
    expect_received(near[0], trial.client_gets);
    close(near[1]);
    close(far[1]);
}

static void heads_are_written_afresh_without_the_fields_of_one_hop(void **state)
{
    (void)state;
    run((struct trial){"GET /a?b HTTP/1.1\r\nHost:a\r\nConnection: x, host, upgrade\r\nX: 1\r\nY: 2 \r\n"
                       "Upgrade: h2c\r\n\r\n",
                       "HTTP/1.1 200\r\nKeep-Alive: 1\r\nContent-Length: 2\r\nZ:3\r\n\r\nhi",
                       "GET /a?b HTTP/1.1\r\nHost: a\r\nY: 2\r\n\r\n",
                       "HTTP/1.1 200 \r\nZ: 3\r\nContent-Length: 2\r\n\r\nhi", .origin_reusable = true});
}

static void bodies_are_framed_afresh(void **state)
{
    (void)state;
    const char *two = OK CHUNKED "2\r\nhi\r\n0\r\n\r\n";
    run((struct trial){GET, OK CHUNKED "1;x\r\nh\r\n1\r\ni\r\n0\r\nT: 1\r\n\r\n", GET, two,
                       .origin_reusable = true});
    run((struct trial){GET, "HTTP/1.0 200 OK\r\n\r\nhi", GET, two});
    run((struct trial){"GET / HTTP/1.0\r\n\r\n", two, NULL, OK "Connection: close\r\n\r\nhi", HTTP_CLOSE,
                       .origin_reusable = true});
    run((struct trial){"PUT / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\n" CHUNKED
                       "01;x\r\nh\r\n0\r\n\r\n",
                       "HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 204 None\r\n\r\n",
                       "PUT / HTTP/1.1\r\nHost: a\r\n" CHUNKED "1\r\nh\r\n0\r\n\r\n",
                       "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 None\r\n\r\n", .origin_reusable = true});
    run((struct trial){GET, OK "Content-Length: 2\r\n\r\nhi", GET,
                       OK CHUNKED "2\r\nHH\r\n2\r\nII\r\n0\r\n\r\n", .origin_reusable = true,
                       .filtered = true});
}

static void some_responses_have_a_length_but_no_body(void **state)
{
    (void)state;
    const char *sized = OK "Content-Length: 5\r\n\r\n",
               *same = "HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n";
    run((struct trial){"HEAD / HTTP/1.1\r\nHost: a\r\n\r\n", sized, NULL, sized, .origin_reusable = true});
    run((struct trial){GET, same, GET, same, .origin_reusable = true});
}

static void a_second_response_never_reaches_the_client(void **state)
{
    (void)state;
    const char *empty = OK "Content-Length: 0\r\n\r\n";
    run((struct trial){GET, OK "Content-Length: 0\r\n\r\n" OK "Content-Length: 0\r\n\r\n", GET, empty});
}

static void an_early_answer_closes_both_connections(void **state)
{
    (void)state;
    run((struct trial){"PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nab",
                       OK "Content-Length: 0\r\n\r\n", NULL,
                       OK "Content-Length: 0\r\nConnection: close\r\n\r\n", HTTP_CLOSE});
}

static void a_faulty_response_is_named_and_never_looks_whole(void **state)
{
    (void)state;
    const char *const faults[][2] = {
        {"", "without a response"},
        {"SSH-2.0-x\r\n\r\n", "response is not valid"},
        {"HTTP/1.1 200 OK\n\n", "CRLF"},
        {"HTTP/2.0 200 OK\r\n\r\n", "response is not valid"},
        {OK "Content-Length: 1\r\n" CHUNKED, "response is not valid"},
        {OK "Transfer-Encoding: gzip\r\n\r\n", "response is not valid"},
        {"HTTP/1.1 101 Go\r\n" UPGRADE, "not asked for"},
    };
    for (size_t i = 0; i < COUNT(faults); i++)
        run((struct trial){GET, faults[i][0], GET, "", HTTP_CUT, faults[i][1]});
    run((struct trial){GET, OK CHUNKED "2\r\nh", GET, OK CHUNKED "1\r\nh\r\n", HTTP_CUT, "in the middle"});
}

static void a_websocket_is_relayed_until_it_is_idle(void **state)
{
    (void)state;
    const char *request = "GET / HTTP/1.1\r\nHost: a\r\n" UPGRADE "ping";
    const char *response = "HTTP/1.1 101 Go\r\n" UPGRADE "pong";
    run((struct trial){request, response, request, response, HTTP_CUT, "Nothing was sent"});
}

static void a_draft_cannot_be_made_to_break_a_line(void **state)
{
    (void)state;
    struct error err;
    AUTO_BUFFER out = {0};
    AUTO_DRAFT draft = http_draft_of(&(struct http_head){"GET", "/"});
    http_draft_set(&draft, "A", "1\r\nB: 2");
    assert_false(http_draft_put(&out, &draft, &err));
    http_draft_set(&draft, "a", "1");
    assert_true(http_draft_put(&out, &draft, &err));
    assert_string_equal(buffer_text(&out), "GET / HTTP/1.1\r\na: 1\r\n\r\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heads_are_written_afresh_without_the_fields_of_one_hop),
        cmocka_unit_test(bodies_are_framed_afresh),
        cmocka_unit_test(some_responses_have_a_length_but_no_body),
        cmocka_unit_test(a_second_response_never_reaches_the_client),
        cmocka_unit_test(an_early_answer_closes_both_connections),
        cmocka_unit_test(a_faulty_response_is_named_and_never_looks_whole),
        cmocka_unit_test(a_websocket_is_relayed_until_it_is_idle),
        cmocka_unit_test(a_draft_cannot_be_made_to_break_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
