import { copyFileSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { mustRun, tempDir } from '../../support/processes.ts';
import { baseLayer } from '../node/debian.ts';

function layerOf(files) {
  const folder = tempDir();
  for (const [path, source] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    copyFileSync(source, join(folder, path));
  }
  return folder;
}

/**
 * Writes an image as `docker save` would: a small Debian base, each of `folders` as a layer, and then `files`, which
 * maps paths in the image to paths here. `config` holds Entrypoint, Cmd, User, Env and WorkingDir.
 */
export async function writeImage(archive, name, { config = {}, folders = [], files = {} }) {
  const [work, top, layers, digests] = [tempDir(), layerOf(files), [], []];
  for (const [index, folder] of [baseLayer(), ...folders, top].entries()) {
    layers.push(`${index}.tar`);
    await mustRun('tar', [
      '-C',
      folder,
      '--owner=0',
      '--group=0',
      '--mode=go+rX',
      '-cf',
      join(work, layers[index]),
      '.',
    ]);
    digests.push(`sha256:${(await mustRun('sha256sum', [layers[index]], { cwd: work })).slice(0, 64)}`);
  }
  const image = {
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    os: 'linux',
    config: { ...config, Env: ['PATH=/usr/local/bin:/usr/bin', ...(config.Env ?? [])] },
    rootfs: { type: 'layers', diff_ids: digests },
    history: layers.map(() => ({})),
  };
  writeFileSync(join(work, 'config.json'), JSON.stringify(image));
  writeFileSync(
    join(work, 'manifest.json'),
    JSON.stringify([{ Config: 'config.json', RepoTags: [name], Layers: layers }]),
  );
  await mustRun('tar', ['-C', work, '-cf', archive, ...readdirSync(work)]);
  for (const folder of [work, top]) rmSync(folder, { recursive: true });
}
