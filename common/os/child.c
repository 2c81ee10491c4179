#include "common/os/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* No program that is run inherits either end. */
static bool make_pipe(int ends[2], struct error *error)
{
    if (pipe(ends) != 0)
        return FAIL_SYSTEM(error, "cannot make a pipe");
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    return true;
}

/* Returns only on failure. The program would otherwise inherit the signals that this process
 * ignores. posix_spawn cannot ask for a signal at the parent's death. */
static void become(const char *const *words, int output, pid_t parent)
{
    char *const *arguments; /* execvp changes no word, but its parameter lacks the const. */
    memcpy(&arguments, &words, sizeof(arguments));
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent &&
        dup2(output, STDOUT_FILENO) >= 0)
        execvp(words[0], arguments);
}

/* The child reports its errno through a pipe, which a successful exec closes. */
static bool spawn(struct child *child, const char *const *words, int output, struct error *error)
{
    int report[2];
    if (!make_pipe(report, error))
        return false;
    const pid_t parent = getpid(), pid = fork();
    int fault = pid < 0 ? errno : 0;
    if (pid == 0) {
        become(words, output, parent);
        fault = errno;
        _exit(write(report[1], &fault, sizeof(fault)) < 0 ? 126 : 127);
    }
    close(report[1]);
    while (pid > 0 && read(report[0], &fault, sizeof(fault)) < 0 && errno == EINTR)
        continue;
    close(report[0]);
    if (fault == 0)
        child->pid = pid;
    else if (pid > 0)
        waitpid(pid, NULL, 0);
    errno = fault;
    return fault == 0 || FAIL_SYSTEM(error, "cannot run %s", words[0]);
}

bool child_start(struct child *child, const char *const *words, bool piped, struct error *error)
{
    int ends[2] = {-1, STDERR_FILENO};
    *child = (struct child){.name = words[0]};
    if (piped && !make_pipe(ends, error))
        return false;
    const bool good = spawn(child, words, ends[1], error);
    if (piped) {
        dup2(ends[0], STDIN_FILENO);
        close(ends[0]);
        close(ends[1]);
    }
    return good;
}

bool child_poll(struct child *child, struct error *error)
{
    int status = 0;
    const pid_t ended = child->pid != 0 ? waitpid(child->pid, &status, WNOHANG) : 0;
    if (ended == 0)
        return true;
    child->pid = 0;
    if (ended < 0)
        return FAIL_SYSTEM(error, "cannot tell how %s ended", child->name);
    if (WIFSIGNALED(status))
        return FAIL(error, "%s was killed by signal %d", child->name, WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ||
           FAIL(error, "%s exited with status %d", child->name, WEXITSTATUS(status));
}

void child_stop(struct child *child)
{
    if (child->pid != 0)
        kill(child->pid, SIGTERM);
    child->pid = 0;
}
