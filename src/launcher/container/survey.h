/* Looking through a container's processes from its keeper, while they stand still. */
#pragma once

#include "launcher/isolation.h"

/* Refuses, with ERROR_CANNOT_SAVE, what CRIU is known to save and then fail to restore. */
MUST_USE bool survey_check(struct error *err);
/* The sum of each process's private memory, whether or not it still shares that with its parent. */
uint64_t survey_memory_bytes(void);
/* Resets every TCP connection to the outside. Its other end has gone, and nothing would tell it so. */
MUST_USE bool survey_cut_connections(struct error *err);
/* A CRIU that is killed while it saves leaves TCP connections in repair mode, where they carry nothing. */
void survey_mend_connections(void);
