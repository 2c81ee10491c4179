#include "common/os/child.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

/* The child would otherwise inherit the signals that this process ignores. */
static int spawn(pid_t *pid, const char *const *words, const posix_spawn_file_actions_t *actions)
{
    char *const *arguments; /* posix_spawnp changes no word, but its parameter lacks the const. */
    memcpy(&arguments, &words, sizeof(arguments));
    posix_spawnattr_t attributes;
    sigset_t ignored;
    sigemptyset(&ignored);
    sigaddset(&ignored, SIGPIPE);
    sigaddset(&ignored, SIGXFSZ);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &ignored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    const int fault = posix_spawnp(pid, words[0], actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    return fault;
}

bool child_start(struct child *child, const char *const *words, bool piped, struct error *error)
{
    int ends[2] = {-1, STDERR_FILENO};
    if (piped && pipe(ends) != 0)
        return FAIL_SYSTEM(error, "cannot make a pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    for (size_t i = 0; piped && i < COUNT_OF(ends); i++)
        posix_spawn_file_actions_addclose(&actions, ends[i]);
    pid_t pid;
    const int fault = spawn(&pid, words, &actions);
    posix_spawn_file_actions_destroy(&actions);
    if (piped) {
        dup2(ends[0], STDIN_FILENO);
        close(ends[0]);
        close(ends[1]);
    }
    *child = (struct child){.name = words[0], .pid = fault == 0 ? pid : 0};
    errno = fault;
    return fault == 0 || FAIL_SYSTEM(error, "cannot run %s", words[0]);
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
