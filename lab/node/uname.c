/* Preloaded on a node, so that uname() gives the node's simulated kernel release.
 * Declares what it uses, so that building it needs no C library headers. */
extern long syscall(long number, ...);

enum { SYS_READ = 0, SYS_OPEN = 2, SYS_CLOSE = 3, SYS_UNAME = 63, FIELD = 65 };

int uname(char *fields)
{
    char *release = fields + 2 * FIELD;
    long result = syscall(SYS_UNAME, fields);
    long file = result ? -1 : syscall(SYS_OPEN, "/proc/sys/kernel/osrelease", 0L);
    if (file >= 0) {
        long length = syscall(SYS_READ, file, release, (long)FIELD);
        if (length > 0)
            release[length - 1] = '\0';
        syscall(SYS_CLOSE, file);
    }
    return (int)result;
}
