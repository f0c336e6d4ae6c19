// Preloaded into an unmodified process, this answers its clocks and times its waits.
//
// On the faster clock it scales both by HOTFIRE_SPEED. On the virtual clock the time stands in a
// page that hotfire shares, and a waiting thread publishes its deadline and is woken by hotfire.
// Every clock reads the same date, so a deadline means the same whichever clock it was taken from.

#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX
// On the wall. The kernel would resume a wait that has no limit after a signal.
#define A_YEAR (365 * 86400 * SECOND)
// Each reading moves the virtual clock, which ends loops that watch it.
#define READING 100
#define MOST_THREADS 65536
// Ends a wait in the kernel. It is ignored by default, and is never queued twice.
#define NUDGE SIGURG

// The shared pages, as pages.rs declares and explains them.
struct board {
    _Atomic int64_t now;
    _Atomic uint32_t bell, keeper_sleeps;
};
enum { RUNNING, PARKED, WOKEN };
struct slot {
    _Atomic int64_t deadline;
    _Atomic uint32_t thread, state;
};
struct slots {
    _Atomic uint32_t process, used;
    struct slot slots[MOST_THREADS];
};

// Null on the faster clock.
static struct board *board;
static struct slots unshared, *roster = &unshared;
// The faster clock's date is `epoch + (monotonic - start) * speed`.
static int64_t speed = 1, epoch, start;
static _Thread_local struct slot *own __attribute__((tls_model("initial-exec")));
static _Thread_local volatile sig_atomic_t nudged __attribute__((tls_model("initial-exec")));
static pthread_key_t slot_key;
// Guards the waiters of all condition variables.
static pthread_mutex_t waiters_lock = PTHREAD_MUTEX_INITIALIZER;

#define REPLACED(EACH) \
    EACH(clock_gettime) EACH(syscall) EACH(ppoll) EACH(pselect) EACH(epoll_pwait) \
    EACH(sem_timedwait) EACH(connect) EACH(clock_nanosleep) EACH(dlopen)
#define DECLARE(name) static __typeof__(name) *real_##name;
#define RESOLVE(name) real_##name = dlsym(RTLD_NEXT, #name);
REPLACED(DECLARE)

static int64_t nanos(const struct timespec *time) {
    return time->tv_sec >= NEVER / SECOND ? NEVER : time->tv_sec * SECOND + time->tv_nsec;
}

static struct timespec timespec_of(int64_t time) {
    return (struct timespec){time / SECOND, time % SECOND};
}

static int64_t wall(clockid_t clock) {
    struct timespec time;
    real_clock_gettime(clock, &time);
    return nanos(&time);
}

static int64_t number(const char *variable, int64_t otherwise) {
    const char *text = getenv(variable);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

static void *map(const char *variable, size_t size) {
    const char *path = getenv(variable);
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0) return NULL;
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return page == MAP_FAILED ? NULL : page;
}

static void mask_nudge(int how) {
    sigset_t nudge;
    sigemptyset(&nudge);
    sigaddset(&nudge, NUDGE);
    pthread_sigmask(how, &nudge, NULL);
}

static void note_nudge(int signal) { nudged = signal; }

static void free_slot(void *slot) {
    own = NULL;
    ((struct slot *)slot)->thread = 0;
}

// Hotfire watches only the process that it started, so that one's children keep the wall's time.
static void leave_in_child(void) {
    board = NULL, own = NULL, roster = &unshared;
    pthread_setspecific(slot_key, NULL);
    pthread_mutex_init(&waiters_lock, NULL);
}

// Another library's constructor may call in first. No second thread exists by then.
__attribute__((constructor)) static void set_up(void) {
    if (real_clock_gettime) return;
    REPLACED(RESOLVE)
    pthread_key_create(&slot_key, free_slot);
    pthread_atfork(NULL, NULL, leave_in_child);
    int64_t date = wall(CLOCK_REALTIME);
    speed = number("HOTFIRE_SPEED", 1), epoch = number("HOTFIRE_EPOCH_NS", date);
    start = wall(CLOCK_MONOTONIC) - (date - epoch);

    struct slots *shared = map("HOTFIRE_CLOCK_ROSTER", sizeof *shared);
    uint32_t owner = 0, process = getpid();
    if (!shared) return;
    if (!atomic_compare_exchange_strong(&shared->process, &owner, process) && owner != process) return;
    // What stands in it is left from the program that this one replaces.
    while (shared->used) shared->slots[--shared->used] = (struct slot){0};
    roster = shared, board = map("HOTFIRE_CLOCK_BOARD", sizeof *board);
    sigaction(NUDGE, &(struct sigaction){.sa_handler = note_nudge}, NULL);
    mask_nudge(SIG_BLOCK);
}

static int64_t now(void) {
    set_up();
    if (board) return atomic_fetch_add(&board->now, READING);
    return epoch + (wall(CLOCK_MONOTONIC) - start) * speed;
}

static int64_t after(const struct timespec *limit) {
    int64_t present = now();
    return !limit || nanos(limit) >= NEVER - present ? NEVER : present + nanos(limit);
}

static int64_t after_millis(int limit) {
    return after(limit < 0 ? NULL : &(struct timespec){limit / 1000, limit % 1000 * 1000000L});
}

// How long on the wall to wait for `deadline`.
static int64_t patience(int64_t deadline) {
    int64_t left = deadline - now();
    if (left <= 0) return 0;
    return board || left / speed >= A_YEAR ? A_YEAR : left / speed + 1;
}

static struct slot *own_slot(void) {
    if (own) return own;
    set_up();
    uint32_t thread = real_syscall(SYS_gettid);
    for (uint32_t index = 0; index < MOST_THREADS; index++) {
        uint32_t nobody = 0, used = roster->used;
        if (!atomic_compare_exchange_strong(&roster->slots[index].thread, &nobody, thread)) continue;
        while (used <= index && !atomic_compare_exchange_weak(&roster->used, &used, index + 1)) {}
        own = &roster->slots[index];
        pthread_setspecific(slot_key, own);
        return own;
    }
    abort();
}

static void ring(void) {
    if (!board) return;
    board->bell++;
    if (atomic_exchange(&board->keeper_sleeps, 0)) real_syscall(SYS_futex, &board->bell, FUTEX_WAKE, 1);
}

// Sleeps until `unpark` or the deadline, or less. Returns false if a signal came.
static bool park(int64_t deadline) {
    struct slot *slot = own_slot();
    struct timespec limit = timespec_of(patience(deadline));
    int earlier_error = errno;
    uint32_t state = RUNNING;
    bool signalled = false;
    slot->deadline = deadline;
    if (nanos(&limit) && atomic_compare_exchange_strong(&slot->state, &state, PARKED)) {
        ring();
        signalled = real_syscall(SYS_futex, &slot->state, FUTEX_WAIT, PARKED, &limit) && errno == EINTR;
    }
    slot->state = RUNNING;
    slot->deadline = 0;
    errno = earlier_error;
    return !signalled;
}

// The thread counts as busy from here on, though it may not run for a while.
static void unpark(struct slot *slot) {
    if (atomic_exchange(&slot->state, WOKEN) == PARKED) real_syscall(SYS_futex, &slot->state, FUTEX_WAKE, 1);
}

// A wait in the kernel is `do { limit = begin_wait(...); call } while (end_wait(...))`.
static struct timespec begin_wait(int64_t deadline) {
    int64_t limit = patience(deadline);
    nudged = 0;
    if (board && limit && deadline != NEVER) {
        own_slot()->deadline = deadline;
        mask_nudge(SIG_UNBLOCK);
    }
    if (limit) ring();
    return timespec_of(limit);
}

// Whether a nudge ended the call. The repeat then has no time left, and gives the true result.
static bool end_wait(long result) {
    if (own && own->deadline) {
        own->deadline = 0;
        mask_nudge(SIG_BLOCK);
    }
    return result < 0 && errno == EINTR && nudged;
}

static const sigset_t *with_nudge(const sigset_t *mask, sigset_t *copy) {
    if (!mask) return NULL;
    *copy = *mask;
    sigdelset(copy, NUDGE);
    return copy;
}

// Clocks

static bool tells_time(clockid_t clock) {
    return clock >= 0 && clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    *time = timespec_of(now());
    return tells_time(clock) ? 0 : real_clock_gettime(clock, time);
}

// Under another name, since C libraries declare it differently, and as never given null.
int time_of_day(struct timeval *time, void *zone) __asm__("gettimeofday");
int time_of_day(struct timeval *time, void *zone) {
    int64_t date = now();
    if (time) *time = (struct timeval){date / SECOND, date % SECOND / 1000};
    if (zone) *(struct timezone *)zone = (struct timezone){0};
    return 0;
}

time_t time(time_t *copy) {
    time_t seconds = now() / SECOND;
    return copy ? *copy = seconds : seconds;
}

// JVMs before 17 look `clock_gettime` up in this library, and so get the whole program in its place.
// The call at the end is a jump, so the loader still searches the paths of the true caller.
void *dlopen(const char *path, int flags) {
    set_up();
    if (path && !strcmp(path, "librt.so.1") && real_dlopen(path, flags | RTLD_GLOBAL)) path = NULL;
    return real_dlopen(path, flags);
}

// Sleeps

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *until, struct timespec *left) {
    int64_t relative = after(until), deadline = flags & TIMER_ABSTIME ? nanos(until) : relative;
    if (!tells_time(clock)) return real_clock_nanosleep(clock, flags, until, left);
    bool undisturbed = true;
    while (now() < deadline && undisturbed) undisturbed = park(deadline);
    int64_t rest = deadline - now();
    if (rest > 0 && left) *left = timespec_of(rest);
    return rest > 0 ? EINTR : 0;
}

int nanosleep(const struct timespec *length, struct timespec *left) {
    return clock_nanosleep(CLOCK_MONOTONIC, 0, length, left) ? (errno = EINTR, -1) : 0;
}

int usleep(useconds_t micros) {
    return nanosleep(&(struct timespec){micros / 1000000, micros % 1000000 * 1000L}, NULL);
}

unsigned sleep(unsigned seconds) {
    struct timespec left;
    return nanosleep(&(struct timespec){seconds, 0}, &left) ? left.tv_sec + 1 : 0;
}

// Condition variables. The C library's cannot be woken from outside, so each is a queue of waiters.

struct waiter {
    struct slot *slot;
    struct waiter *next;
    _Atomic bool signalled;
};

int pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *attributes) {
    (void)attributes;
    *(struct waiter **)condition = NULL;
    return 0;
}

int pthread_cond_destroy(pthread_cond_t *condition) {
    (void)condition;
    return 0;
}

static struct waiter **link_to(pthread_cond_t *condition, const struct waiter *waiter) {
    struct waiter **link = (struct waiter **)condition;
    while (*link != waiter) link = &(*link)->next;
    return link;
}

static int wait_for_signal(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline) {
    struct waiter waiter = {.slot = own_slot()};
    pthread_mutex_lock(&waiters_lock);
    *link_to(condition, NULL) = &waiter;
    pthread_mutex_unlock(&waiters_lock);
    pthread_mutex_unlock(mutex);
    while (!waiter.signalled && now() < deadline) park(deadline);
    // Once it is signalled, the condition may be freed.
    if (!waiter.signalled) {
        pthread_mutex_lock(&waiters_lock);
        if (!waiter.signalled) *link_to(condition, &waiter) = waiter.next;
        pthread_mutex_unlock(&waiters_lock);
    }
    pthread_mutex_lock(mutex);
    return waiter.signalled ? 0 : ETIMEDOUT;
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    return wait_for_signal(condition, mutex, NEVER);
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until) {
    return wait_for_signal(condition, mutex, nanos(until));
}

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *until) {
    (void)clock;
    return wait_for_signal(condition, mutex, nanos(until));
}

static int signal_waiters(pthread_cond_t *condition, bool all) {
    struct waiter **first = (struct waiter **)condition;
    pthread_mutex_lock(&waiters_lock);
    // A signalled waiter may free itself and the condition, so neither is read afterwards.
    struct waiter *waiter = *first;
    if (waiter) *first = all ? NULL : waiter->next;
    while (waiter) {
        struct slot *slot = waiter->slot;
        struct waiter *next = all ? waiter->next : NULL;
        waiter->signalled = true;
        unpark(slot);
        waiter = next;
    }
    return pthread_mutex_unlock(&waiters_lock);
}

int pthread_cond_signal(pthread_cond_t *condition) { return signal_waiters(condition, false); }

int pthread_cond_broadcast(pthread_cond_t *condition) { return signal_waiters(condition, true); }

// Waits in the kernel

static int poll_until(struct pollfd *files, nfds_t count, int64_t deadline, const sigset_t *mask) {
    int ready;
    do {
        sigset_t copy;
        struct timespec limit = begin_wait(deadline);
        ready = real_ppoll(files, count, &limit, with_nudge(mask, &copy));
    } while (end_wait(ready));
    return ready;
}

int ppoll(struct pollfd *files, nfds_t count, const struct timespec *limit, const sigset_t *mask) {
    return poll_until(files, count, after(limit), mask);
}

int poll(struct pollfd *files, nfds_t count, int millis) {
    return poll_until(files, count, after_millis(millis), NULL);
}

// What `poll` becomes in a fortified program.
int __poll_chk(struct pollfd *files, nfds_t count, int millis, size_t size) {
    (void)size;
    return poll(files, count, millis);
}

// It waits in `ppoll`, whose limit is finer than a millisecond.
int epoll_pwait(int file, struct epoll_event *events, int most, int millis, const sigset_t *mask) {
    int64_t deadline = after_millis(millis);
    for (;;) {
        int ready = millis ? poll_until(&(struct pollfd){file, POLLIN, 0}, 1, deadline, mask) : 1;
        if (ready <= 0) return ready;
        ready = real_epoll_pwait(file, events, most, 0, mask);
        if (ready || !millis) return ready;
    }
}

int epoll_wait(int file, struct epoll_event *events, int most, int millis) {
    return epoll_pwait(file, events, most, millis, NULL);
}

int pselect(int count, fd_set *in, fd_set *out, fd_set *odd, const struct timespec *length,
            const sigset_t *mask) {
    int64_t deadline = after(length);
    int ready;
    do {
        sigset_t copy;
        struct timespec limit = begin_wait(deadline);
        ready = real_pselect(count, in, out, odd, &limit, with_nudge(mask, &copy));
    } while (end_wait(ready));
    return ready;
}

int select(int count, fd_set *in, fd_set *out, fd_set *odd, struct timeval *length) {
    if (!length) return pselect(count, in, out, odd, NULL, NULL);
    return pselect(count, in, out, odd, &(struct timespec){length->tv_sec, length->tv_usec * 1000}, NULL);
}

int sem_timedwait(sem_t *semaphore, const struct timespec *until) {
    int result;
    do {
        struct timespec limit = begin_wait(nanos(until));
        limit = timespec_of(wall(CLOCK_REALTIME) + nanos(&limit));
        result = real_sem_timedwait(semaphore, &limit);
    } while (end_wait(result));
    return result;
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *until) {
    (void)clock;
    return sem_timedwait(semaphore, until);
}

static long wait_on_futex(void *word, int flags, uint32_t value, int64_t deadline) {
    long result;
    do {
        struct timespec limit = begin_wait(deadline);
        result = real_syscall(SYS_futex, word, FUTEX_WAIT | (flags & FUTEX_PRIVATE_FLAG), value, &limit);
    } while (end_wait(result));
    return result;
}

// Rust waits on futexes by this, and some C++ libraries read their clocks by it.
long syscall(long call, ...) {
    long given[6];
    va_list list;
    va_start(list, call);
    for (int index = 0; index < 6; index++) given[index] = va_arg(list, long);
    va_end(list);
    set_up();
    if (call == SYS_clock_gettime) return clock_gettime(given[0], (struct timespec *)given[1]);
    const struct timespec *limit = (struct timespec *)given[3];
    int operation = call == SYS_futex ? given[1] & FUTEX_CMD_MASK : -1;
    if (operation == FUTEX_WAIT) return wait_on_futex((void *)given[0], given[1], given[2], after(limit));
    if (operation == FUTEX_WAIT_BITSET && (uint32_t)given[5] == FUTEX_BITSET_MATCH_ANY) {
        return wait_on_futex((void *)given[0], given[1], given[2], limit ? nanos(limit) : NEVER);
    }
    return real_syscall(call, given[0], given[1], given[2], given[3], given[4], given[5]);
}

// Nagle's rule and BBR's pacing hold bytes back on the kernel's timers, which keep the wall's time.
int connect_undelayed(int socket, const struct sockaddr *address, socklen_t size) __asm__("connect");
int connect_undelayed(int socket, const struct sockaddr *address, socklen_t size) {
    set_up();
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
    return real_connect(socket, address, size);
}
