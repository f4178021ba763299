/* The process that runs one command and serves every stream about it. It stays root, so the command cannot
 * stop it without being root too, and it never waits for a stream, so a timeout fires whoever is stalled.
 *
 * `control` is a SOCK_SEQPACKET socket to PID 1. Requests arrive on it, each with its channel. The supervisor
 * sends one packet when the command has ended, and closes it when nothing that the command started is left.
 */
#pragma once

#include "guest/channel.h"
#include "guest/record.h"

/* Serves REQUEST_RUN in a new worker. `record` is NULL for a foreground command. */
__attribute__((noreturn)) void supervisor_run(struct channel *channel, int control,
                                              const struct process_request *request, struct record *record);

/* For PID 1. Never waits. False with errno, which is EPIPE or ECONNRESET if the supervisor has finished. */
MUST_USE bool supervisor_pass(int control, uint8_t type, const struct process_request *request,
                              const struct channel *channel);
