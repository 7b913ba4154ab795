/* Keeps the practice cluster off the network, and lets it run on a machine that has none.
 * slurm.py links it into Slurm's daemons and commands.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Slurm can listen on every interface, or on the address that the host's name resolves to, which
 * on a laptop or in a container is often a real one. It has no setting for "loopback only".
 */
int bind(int fd, const struct sockaddr *address, socklen_t size) {
    struct sockaddr_in local;
    if (address && address->sa_family == AF_INET && size >= sizeof local) {
        local = *(const struct sockaddr_in *)address;
        local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        address = (const struct sockaddr *)&local;
    }
    return syscall(SYS_bind, fd, address, size);
}

/* Slurm passes AI_ADDRCONFIG. With that and no network, not even "127.0.0.1" resolves. */
int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                struct addrinfo **found) {
    __typeof__(getaddrinfo) *usual = dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo relaxed = hints ? *hints : (struct addrinfo){0};
    relaxed.ai_flags &= ~AI_ADDRCONFIG;
    return usual(host, port, &relaxed, found);
}
