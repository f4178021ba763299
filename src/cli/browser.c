#include "cli/browser.h"

#include <fcntl.h>
#include <spawn.h>

#include "cli/command.h"

bool browser_open(const char *url)
{
    const char *program = cli_variable("BROWSER");
    if (!program && !cli_variable("DISPLAY") && !cli_variable("WAYLAND_DISPLAY"))
        return false;

    /* Its own session, so that it outlives this terminal and its Ctrl-C. */
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    const char *argv[] = {program ?: "xdg-open", url, NULL};
    pid_t child;
    int status = posix_spawnp(&child, argv[0], &actions, &attributes, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return status == 0;
}
