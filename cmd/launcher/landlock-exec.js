// Confines this process with Landlock and seccomp, and then becomes the server. Neither needs root or a user namespace.
// It is JavaScript, and gets the server's variables as data, because nothing of the server's may load before it is confined.
import { closeSync, constants, fstatSync, openSync } from 'node:fs';
import { constants as os } from 'node:os';
import koffi from 'koffi';

/** @type {import('../../hub/gateway/third-party/confine/landlock.ts').Plan} */
const { version, command, env } = JSON.parse(process.env.PLAN ?? '');
/** @type {import('../../hub/gateway/third-party/confine/landlock.ts').Grant[]} */
const grants = process.argv.slice(2).map((grant) => JSON.parse(grant));

const libc = koffi.load(null);
const prctl = libc.func('int prctl(int, long, const void *, long, long)');
const capget = libc.func('int capget(void *, void *)');
const capset = libc.func('int capset(void *, void *)');
const signal = libc.func('void *signal(int, void *)');
const createRuleset = libc.func('long syscall(long, const void *, long, long)').bind(null, 444);
const addRule = libc.func('long syscall(long, long, long, const void *, long)').bind(null, 445);
const restrictSelf = libc.func('long syscall(long, long, long)').bind(null, 446);

/**
 * @param {number} result
 * @param {string} step
 */
function checked(result, step) {
  if (result < 0) throw new Error(`It could not be confined: ${step} failed with errno ${koffi.errno()}`);
  return result;
}

/** Root keeps only its way past files' permissions, which does not lead past Landlock. */
function dropPrivileges() {
  const [PR_SET_NO_NEW_PRIVS, CAPABILITY_VERSION_3, CAP_DAC_OVERRIDE] = [38, 0x20080522, 1 << 1];
  checked(prctl(PR_SET_NO_NEW_PRIVS, 1, null, 0, 0), 'prctl');
  const [header, held] = [Uint32Array.of(CAPABILITY_VERSION_3, 0), new Uint32Array(6)];
  checked(capget(header, held), 'capget');
  const kept = (held[1] ?? 0) & CAP_DAC_OVERRIDE;
  checked(capset(header, Uint32Array.of(kept, kept, 0, 0, 0, 0)), 'capset');
}

function restrictFiles() {
  const [EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, MAKE_CHAR, MAKE_BLOCK] = [1, 2, 4, 8, 1 << 6, 1 << 11];
  const [REFER, TRUNCATE, IOCTL_DEV, RESOLVE_UNIX] = [1 << 13, 1 << 14, 1 << 15, 1 << 16];
  const [SCOPE_ABSTRACT_SOCKET, SCOPE_SIGNAL, O_PATH, RULE_PATH_BENEATH] = [1, 2, 0o10000000, 1];
  /** @type {(first: number, bits: number) => number} */
  const since = (first, bits) => (version >= first ? bits : 0);
  const handled = (REFER - 1) | since(2, REFER) | since(3, TRUNCATE) | since(5, IOCTL_DEV) | since(9, RESOLVE_UNIX);
  const allowed = {
    list: READ_DIR,
    read: EXECUTE | READ_FILE | READ_DIR,
    write: handled & ~(MAKE_CHAR | MAKE_BLOCK | RESOLVE_UNIX),
  };
  const ofFiles = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV;
  const attributes = BigUint64Array.from([handled, 0, since(6, SCOPE_ABSTRACT_SOCKET | SCOPE_SIGNAL)], BigInt);
  const ruleset = checked(createRuleset(attributes, attributes.byteLength, 0), 'landlock_create_ruleset');
  for (const { path, access } of grants) {
    let file;
    try {
      file = openSync(path, O_PATH | constants.O_NOFOLLOW);
    } catch {
      // What is missing, or out of this user's reach, needs no rule.
      continue;
    }
    const rights = allowed[access] & (fstatSync(file).isDirectory() ? handled : ofFiles);
    if (rights)
      checked(addRule(ruleset, RULE_PATH_BENEATH, Uint32Array.of(rights, 0, file), 0), `the rule for ${path}`);
    closeSync(file);
  }
  checked(restrictSelf(ruleset, 0), 'landlock_restrict_self');
}

/** Refuses the system calls that lead round this version of Landlock. */
function restrictCalls() {
  /** Of two numbers, the one for this processor. Arm has no `open`. */
  const here = (/** @type {number} */ x64, arm64 = x64) => (process.arch === 'x64' ? x64 : arm64);
  const [LOAD, AND, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x54, 0x15, 0x35, 0x06];
  const [ALLOW, FAIL, KILL, ANY] = [0x7fff0000, 0x50000, 0x80000000, 0xffffffff];
  const { EACCES, ENOSYS } = os.errno;
  /** Fails `call` when the masked `argument` is `value`. A mask of 0 fits every call. */
  const refuse = (/** @type {number} */ call, { argument = 0, mask = 0, value = 0, errno = EACCES } = {}) => [
    [LOAD, 0, 0, 0],
    [IF_EQUAL, 0, 4, call],
    [LOAD, 0, 0, 16 + 8 * argument],
    [AND, 0, 0, mask],
    [IF_EQUAL, 0, 1, value],
    [RETURN, 0, 0, FAIL | errno],
  ];
  const truncating = { mask: constants.O_TRUNC | 3, value: constants.O_TRUNC };
  const debugging = { mask: ANY, value: os.signals.SIGUSR1 };
  const instructions = [
    // Calls under another architecture's numbers would pass all that follows.
    [LOAD, 0, 0, 4],
    [IF_EQUAL, 0, 2, here(0xc000003e, 0xc00000b7)],
    [LOAD, 0, 0, 0],
    [IF_AT_LEAST, 0, 1, 0x40000000],
    [RETURN, 0, 0, KILL],
    // io_uring_setup, whose work is not filtered, and keyctl, which reads the user's keyring.
    ...[425, here(250, 219)].flatMap((call) => refuse(call, { errno: ENOSYS })),
    // truncate, open and openat for reading with O_TRUNC, and openat2, whose flags cannot be seen.
    ...(version >= 3
      ? []
      : [
          refuse(here(76, 45)),
          refuse(here(2, ANY), { argument: 1, ...truncating }),
          refuse(here(257, 56), { argument: 2, ...truncating }),
          refuse(437, { errno: ENOSYS }),
        ].flat()),
    // SIGUSR1 opens the hub's debugger: kill, tkill, rt_sigqueueinfo, pidfd_send_signal, tgkill, rt_tgsigqueueinfo, F_SETSIG.
    ...(version >= 6
      ? []
      : [
          ...[here(62, 129), here(200, 130), here(129, 138), 424].map((call) =>
            refuse(call, { argument: 1, ...debugging }),
          ),
          ...[here(234, 131), here(297, 240)].map((call) => refuse(call, { argument: 2, ...debugging })),
          refuse(here(72, 25), { argument: 1, mask: ANY, value: 10 }),
        ].flat()),
    // socket(AF_UNIX), since the Docker socket cannot be told from the server's own.
    ...(version >= 9 ? [] : refuse(here(41, 198), { mask: ANY, value: 1 })),
    [RETURN, 0, 0, ALLOW],
  ];
  const filter = Uint32Array.from(
    instructions.flatMap(([code = 0, yes = 0, no = 0, operand = 0]) => [code | (yes << 16) | (no << 24), operand]),
  );
  const program = koffi.struct({ length: 'ushort', filter: 'void *' });
  const install = libc.func('prctl', 'int', ['int', 'long', koffi.pointer(program)]);
  const [PR_SET_SECCOMP, MODE_FILTER] = [22, 2];
  checked(install(PR_SET_SECCOMP, MODE_FILTER, { length: instructions.length, filter }), 'seccomp');
}

// Each holds for this thread alone, which is the one that `execve` keeps.
dropPrivileges();
restrictFiles();
restrictCalls();
// Node ignores these two, and the server would inherit that.
for (const name of /** @type {const} */ (['SIGPIPE', 'SIGXFSZ'])) signal(os.signals[name], null);
// The shell runs a script without a first line as before, and says in plain words why a program cannot start.
process.execve?.('/bin/sh', ['sh', '-c', 'exec "$@"', 'sh', ...command], env);
