// Each function says why this machine cannot do something, or gives undefined.
import { spawnSync } from 'node:child_process';
import { accessSync, constants, existsSync, readFileSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { ROOT } from '../../support/tools.ts';

/** What a command printed as it failed. */
function complaintOf(command, ...args) {
  const { status, stderr, error } = spawnSync(command, args, { encoding: 'utf8' });
  return status === 0 ? undefined : (error?.message ?? stderr.trim());
}

function isWritable(path) {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

export function whyNoPackages() {
  if (process.platform !== 'linux') return `it runs ${process.platform}, not Linux`;
  if (!existsSync('/etc/debian_version')) return 'it does not run Debian, whose packages are needed';
}

export function whyNoBuild() {
  if (whyNoPackages()) return whyNoPackages();
  if (process.getuid() !== 0) return 'this user is not root';
  const complaint = complaintOf('unshare', '--mount', 'mount', '-n', '-t', 'tmpfs', 'none', '/var/lib');
  if (complaint) return `it allows no private mounts (${complaint})`;
  const hidden = [ROOT, tmpdir(), process.execPath].find((path) => /^\/(run|var\/l(ib|og))\//.test(realpathSync(path)));
  if (hidden) return `${hidden} is in a folder that the node replaces with its own`;
}

export function whyNoNode() {
  if (whyNoBuild()) return whyNoBuild();
  const namespaces = ['--net', '--mount', '--pid', '--uts', '--ipc', '--cgroup', '--fork', '--mount-proc'];
  const complaint = complaintOf('unshare', ...namespaces, 'true');
  if (complaint) return `it allows no private namespaces (${complaint})`;
  if (!['/sys/fs/cgroup/cgroup.procs', '/sys/fs/cgroup/memory/cgroup.procs'].some(isWritable))
    return 'its cgroups are read-only';
  if (!existsSync('/dev/kmsg')) return 'it has no /dev/kmsg, which the kubelet reads';
  if (!/\boverlay$/m.test(readFileSync('/proc/filesystems', 'utf8')) && complaintOf('modinfo', 'overlay'))
    return 'its kernel has no overlay file system';
}

/** Needs the node's programs on the PATH of `env`. */
export function whyNoNetwork(env) {
  const probe = 'ip link add probe type bridge && ip link add type veth && nft add table probe';
  const complaint = complaintOf('env', `PATH=${env.PATH}`, 'unshare', '--net', 'sh', '-c', probe);
  if (complaint) return `it allows no bridge, veth or nftables (${complaint})`;
}
