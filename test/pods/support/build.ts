// Builds deploy/Dockerfile with buildah. Its base is a stand-in, so that no image registry is needed.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { tempDir, tempFile } from '../../support/processes.ts';
import { condaInstall, ROOT } from '../../support/tools.ts';
import { cached, debianPrograms, librariesIn, NODE_TOOLS } from '../node/debian.ts';
import { writeImage } from './images.ts';

const DOCKERFILE = join(ROOT, 'deploy/Dockerfile');
const npmSetting = (name) => execFileSync('npm', ['config', 'get', name], { encoding: 'utf8' }).trim();

/** Node and npm in /usr/local, as the official image has them. */
function nodeLayer(major) {
  return cached('nodejs', major, (root) => {
    const prefix = join(tempDir(), 'nodejs');
    condaInstall(prefix, [`nodejs=${major}`]);
    mkdirSync(join(root, 'usr/local'), { recursive: true });
    const copy = 'cp -a --parents bin/node bin/npm lib/*.so* lib/node_modules "$0" && cd "$0" && rm -f lib/lib*san.so*';
    execFileSync('sh', ['-c', copy, join(root, 'usr/local')], { cwd: prefix });
  });
}

function buildahIn(store) {
  const debian = dirname(debianPrograms());
  // buildah writes to /var/lib whatever it is told, and starts itself again without LD_LIBRARY_PATH.
  const mounts = 'mount -n -t tmpfs none /var/lib && mount -n -t overlay -o "lowerdir=$1:$0$1" none "$1"';
  const privately = ['--mount', 'sh', '-c', `${mounts} && shift && exec "$@"`, debian, librariesIn(debian)];
  const storage = ['--root', join(store, 'root'), '--runroot', tempDir(), '--storage-driver', 'overlay'];
  const policy = tempFile('policy.json', JSON.stringify({ default: [{ type: 'insecureAcceptAnything' }] }));
  const settings = tempFile('containers.conf', `[network]\nnetwork_config_dir = "${tempDir()}"\n`);
  const env = {
    ...process.env,
    CONTAINERS_CONF: settings,
    TMPDIR: tempDir(),
    PATH: `${debianPrograms()}:${process.env.PATH}`,
  };
  return (command, ...args) => {
    const signatures = ['pull', 'build', 'push'].includes(command) ? ['--signature-policy', policy] : [];
    const all = [...privately, 'buildah', ...storage, command, ...signatures, ...args];
    const { status, stdout, stderr } = spawnSync('unshare', all, { env, encoding: 'utf8' });
    if (status !== 0) throw new Error(`buildah ${command} failed:\n${stdout}${stderr}`);
    return stdout.trim();
  };
}

/** Resolves to the image's name and archive. */
export async function buildImage() {
  const [, base, major] = /^FROM (?:--\S+ )?(\S*node:(\d+)\S*)/m.exec(readFileSync(DOCKERFILE, 'utf8'));
  const registry = npmSetting('registry');
  const store = cached('buildah', [base, registry], () => undefined);
  const buildah = buildahIn(store);
  if (!existsSync(join(store, 'has-base'))) {
    const archive = join(tempDir(), 'base.tar');
    const Env = [
      'NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt',
      `npm_config_registry=${registry}`,
      'npm_config_cache=/npm-cache',
      'npm_config_prefer_offline=true',
      'npm_config_audit=false',
    ];
    await writeImage(archive, base, { config: { Env }, folders: [nodeLayer(major)] });
    buildah('pull', `docker-archive:${archive}`);
    mkdirSync(join(store, 'has-base'));
    rmSync(archive);
  }
  console.error(`Building deploy/Dockerfile. ${join(NODE_TOOLS, 'buildah')} caches its layers, and can be deleted.`);
  const cache = npmSetting('cache');
  mkdirSync(cache, { recursive: true });
  const isolation = ['--isolation', 'chroot', '--network', 'host', '--volume', `${cache}:/npm-cache`];
  const output = buildah('build', '--quiet', '--layers', '--pull-never', ...isolation, '--file', DOCKERFILE, ROOT);
  const id = output.split('\n').at(-1);
  const [name, archive] = [`local.test/tenantry:${id.slice(0, 12)}`, join(tempDir(), 'tenantry.tar')];
  buildah('push', id, `docker-archive:${archive}:${name}`);
  return { name, archive };
}
