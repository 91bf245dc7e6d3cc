// Debian's packages, unpacked into .tools. Nothing is installed, and apt keeps its lists in a temporary folder.
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../../support/processes.ts';
import { PREFIX } from '../../support/tools.ts';

export const NODE_TOOLS = join(PREFIX, 'pods');

/** Each package, and the programs that are wanted from it. */
const PROGRAMS = {
  containerd: ['containerd', 'containerd-shim-runc-v2', 'ctr'],
  runc: ['runc'],
  'containernetworking-plugins': [],
  nftables: ['nft'],
  iproute2: ['ip'],
  buildah: ['buildah'],
};
const BASE = ['busybox-static', 'libc6', 'libgcc-s1', 'libstdc++6', 'zlib1g'];
const CA_BUNDLE = '/etc/ssl/certs/ca-certificates.crt';

let aptSettings;

function privateApt() {
  const home = tempDir();
  for (const folder of ['lists/partial', 'cache/archives/partial']) mkdirSync(join(home, folder), { recursive: true });
  const settings = [
    `Dir::State::Lists "${home}/lists";`,
    `Dir::Cache "${home}/cache";`,
    'Dir::Cache::pkgcache "pkgcache.bin";',
    `Dir::Log "${home}";`,
    'APT::Sandbox::User "root";',
    'Acquire::Languages "none";',
    // These hooks refresh caches of the machine's.
    ...['Pre-Invoke', 'Post-Invoke', 'Post-Invoke-Success'].map((hook) => `#clear APT::Update::${hook};`),
  ];
  const file = join(home, 'apt.conf');
  writeFileSync(file, `${settings.join('\n')}\n`);
  // One source may be out of reach. If it is needed, the download says so.
  spawnSync('apt-get', ['-c', file, '-qq', 'update'], { stdio: ['ignore', 2, 2] });
  return file;
}

function apt(args, cwd) {
  aptSettings ??= privateApt();
  return execFileSync('apt-get', ['-c', aptSettings, '-q', ...args], { cwd, encoding: 'utf8' });
}

function missingLibraries(packages) {
  const plan = apt(['--simulate', '--no-install-recommends', 'install', ...packages]);
  return [...plan.matchAll(/^Inst (lib\S+) \(/gm)].map(([, name]) => name);
}

function unpack(packages, root) {
  console.error(`Unpacking into .tools: ${packages.join(' ')}`);
  // Debian's releases differ on whether these are in /usr.
  for (const folder of ['bin', 'sbin', 'lib', 'lib64']) {
    mkdirSync(join(root, 'usr', folder), { recursive: true });
    symlinkSync(`usr/${folder}`, join(root, folder));
  }
  const downloads = tempDir();
  apt(['download', ...packages], downloads);
  const extract = 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink --exclude ./usr/share/doc -C "$1"';
  for (const file of readdirSync(downloads))
    execFileSync('bash', ['-o', 'pipefail', '-c', extract, join(downloads, file), root]);
}

/**
 * The root that a package is unpacked in, with the libraries that this machine lacks. `formerly` is the package that
 * has its programs in releases without it.
 */
export function debianPackage(name, formerly = name) {
  return cached(name, [name], (root) => {
    aptSettings ??= privateApt();
    const wanted = spawnSync('apt-get', ['-c', aptSettings, '--simulate', 'install', name]).status ? formerly : name;
    unpack([wanted, ...missingLibraries([wanted])], root);
  });
}

/** The folder `name` in .tools, which `fill` makes unless it has done so from the same `recipe`. */
export function cached(name, recipe, fill) {
  const [folder, stamp] = [join(NODE_TOOLS, name), join(NODE_TOOLS, `${name}.json`)];
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === JSON.stringify(recipe)) return folder;
  for (const path of [stamp, folder]) rmSync(path, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  fill(folder);
  writeFileSync(stamp, JSON.stringify(recipe));
  return folder;
}

/** Where the shared libraries are below `root`, such as /usr/lib/x86_64-linux-gnu. */
export const librariesIn = (root) =>
  `/usr/lib/${readdirSync(join(root, 'usr/lib')).find((name) => name.includes('-linux-'))}`;

/** A folder for PATH, with containerd, buildah and the rest. */
export function debianPrograms() {
  const folder = cached('debian', PROGRAMS, (root) => {
    const packages = Object.keys(PROGRAMS);
    unpack([...packages, ...missingLibraries(packages)], root);
    mkdirSync(join(root, 'path'));
    for (const program of Object.values(PROGRAMS).flat()) {
      const path = ['usr/bin', 'usr/sbin'].map((bin) => join(bin, program)).find((it) => existsSync(join(root, it)));
      const script = `#!/bin/sh\nroot=\${0%/*}/..\nLD_LIBRARY_PATH=$root${librariesIn(root)} exec "$root/${path}" "$@"\n`;
      writeFileSync(join(root, 'path', program), script, { mode: 0o755 });
    }
  });
  return join(folder, 'path');
}

/** The bottom layer of every image here: busybox, the C and C++ libraries, and this machine's CAs. */
export function baseLayer() {
  return cached('base', BASE, (root) => {
    unpack(BASE, root);
    const applets = execFileSync(join(root, 'bin/busybox'), ['--list'], { encoding: 'utf8' }).trim().split('\n');
    for (const applet of applets)
      if (!existsSync(join(root, 'bin', applet))) symlinkSync('busybox', join(root, 'bin', applet));
    cpSync(CA_BUNDLE, join(root, CA_BUNDLE), { dereference: true });
    execFileSync('install', ['-d', '-m', '1777', join(root, 'tmp')]);
  });
}
