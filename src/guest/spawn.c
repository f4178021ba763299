#include "guest/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <termios.h>

#include "base/io.h"
#include "base/memory.h"
#include "guest/account.h"
#include "guest/environment.h"
#include "guest/path.h"
#include "guest/worker.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* All that the child needs, made beforehand, because it shares the supervisor's memory until it executes. */
struct plan {
    const struct account *account;
    const char *program;
    const char **argv;
    char **env;
    bool terminal;
    int standard[3];
};

static struct rlimit command_descriptor_limit;

void spawn_raise_own_limits(void)
{
    getrlimit(RLIMIT_NOFILE, &command_descriptor_limit);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){command_descriptor_limit.rlim_max, command_descriptor_limit.rlim_max});
}

static bool open_terminal(const struct command *command, struct plan *plan, struct child *child)
{
    int master = child->outputs[0] = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0)
        return false;
    child->input = fcntl(master, F_DUPFD_CLOEXEC, 0);
    child->terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios settings;
    if (child->input < 0 || child->terminal < 0 || tcgetattr(child->terminal, &settings) < 0)
        return false;
    settings.c_iflag |= IUTF8;
    for (size_t i = 0; i < COUNT(plan->standard); i++)
        plan->standard[i] = child->terminal;
    return tcsetattr(child->terminal, TCSANOW, &settings) == 0
           && ioctl(master, TIOCSWINSZ, &(struct winsize){command->rows, command->columns}) == 0;
}

static bool open_pipe(int *reading, int *writing)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    *reading = ends[0];
    *writing = ends[1];
    return true;
}

static bool open_pipes(bool with_input, struct plan *plan, struct child *child)
{
    for (size_t i = 0; i < COUNT(child->outputs); i++)
        if (!open_pipe(&child->outputs[i], &plan->standard[i + 1]) || !io_set_nonblocking(child->outputs[i]))
            return false;
    if (with_input)
        return open_pipe(&plan->standard[0], &child->input) && io_set_nonblocking(child->input);
    /* Not an empty pipe, which tools such as ripgrep would search in place of the folder. */
    plan->standard[0] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return plan->standard[0] >= 0;
}

__attribute__((noreturn)) static void give_up(const char *program)
{
    bool missing = errno == ENOENT || errno == ENOTDIR;
    const char *reason = missing && !strchr(program, '/') ? "command not found" : strerrordesc_np(errno);
    /* Nobody reads the pipe yet, so the message must fit it. */
    struct iovec parts[] = {
        {(void *)program, strnlen(program, KIB)},
        {(void *)": ", 2},
        {(void *)reason, strlen(reason)},
        {(void *)"\n", 1},
    };
    (void)!writev(STDERR_FILENO, parts, COUNT(parts));
    _exit(missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

__attribute__((noreturn, noinline)) static void execute(const struct plan *plan)
{
    for (int fd = 0; fd < (int)COUNT(plan->standard); fd++)
        dup2(plan->standard[fd], fd);
    worker_set_oom_score(COMMAND_OOM_SCORE);
    /* sandpen-init may have a higher priority, to outrun what it has to kill. */
    setpriority(PRIO_PROCESS, 0, 0);
    sigset_t none;
    sigemptyset(&none);
    if (setsid() < 0 || (plan->terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
        || setrlimit(RLIMIT_NOFILE, &command_descriptor_limit) < 0 || !account_become(plan->account)
        || sigprocmask(SIG_SETMASK, &none, NULL) < 0)
        give_up(plan->program);
    /* execvp searches the PATH of `environ`. */
    environ = plan->env;
    execvp(plan->program, (char *const *)plan->argv);
    give_up(plan->program);
}

/* With vfork, the process has its own session before anyone can learn its id and signal it. */
static bool launch(const struct plan *plan, struct child *child, struct failure *failure)
{
    pid_t pid = vfork(); // NOLINT(bugprone-unsafe-functions,cert-*,clang-analyzer-security.insecureAPI.vfork)
    if (pid == 0)
        execute(plan); // NOLINT(clang-analyzer-unix.Vfork)
    if (pid < 0)
        return failure_errno(failure, "starting a process");
    environ = NULL;
    account_hide_process();
    child->pid = pid;
    for (size_t i = 0; i < COUNT(plan->standard) && !plan->terminal; i++)
        close(plan->standard[i]);
    return true;
}

/* Not from PATH, which the caller may have set to anything. */
static const char *find_shell(void)
{
    static const char *const shells[] = {"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"};
    for (size_t i = 0; i < COUNT(shells); i++)
        if (access(shells[i], X_OK) == 0)
            return shells[i];
    return "/bin/sh";
}

bool spawn_child(const struct command *command, bool with_input, struct child *child, struct failure *failure)
{
    AUTO(account) account = account_find(command->user, failure);
    if (!account)
        return false;
    AUTO_FREE char *folder = path_resolve(command->cwd, account->home, failure);
    if (!folder || !account_act_as(account, failure))
        return false;

    /* As the user, who then owns the pipes or the terminal, and can open /dev/stdout. */
    struct plan plan = {account, command->argv[0], command->argv, .terminal = command->rows > 0};
    *child = (struct child){.input = -1, .outputs = {-1, -1}, .terminal = -1};
    if (chdir(folder) < 0)
        return failure_errno(failure, folder);
    if (plan.terminal ? !open_terminal(command, &plan, child) : !open_pipes(with_input, &plan, child))
        return failure_errno(failure, plan.terminal ? "opening a terminal" : "opening pipes");
    if (!account_act_as_root(failure))
        return false;

    const char *script[] = {NULL, "-c", "--", command->argv[0], NULL};
    if (command->shell) {
        plan.program = find_shell();
        script[0] = strrchr(plan.program, '/') + 1;
        plan.argv = script;
    }
    plan.env = environment_build(account, folder, plan.terminal, command->env);
    bool launched = launch(&plan, child, failure);
    environment_free(plan.env);
    /* The supervisor can outlive the command, and should not keep its folder busy. */
    (void)!chdir("/");
    return launched;
}
