import { readFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { loadAll } from 'js-yaml';
import { asStream, resource, secret, valuesOf } from './manifests.ts';
import { tempDir, tempFile, tenantry } from './processes.ts';
import { tool } from './tools.ts';

export function storeFile({ external, keys }) {
  const store = resource('ObjectStore', 'storage', 'prod', { ...external, credsSecret: { name: 'root' } });
  return tempFile('store.yaml', asStream([store, secret('storage', 'root', keys)]));
}

export function migration(source, destination) {
  const out = join(tempDir(), 'out');
  const args = ['migrate', '--from', storeFile(source), '--to', storeFile(destination), '--out', out];
  const env = { PATH: dirname(tool('rclone')) + delimiter + process.env.PATH };
  return {
    ...{ out, args, env },
    run: (...flags) => tenantry([...args, ...flags], { env }),
    /** What the app that had this access key is to use now. */
    keysFor(accessKey) {
      const rows = readFileSync(join(out, 'key-map.csv'), 'utf8').split('\n');
      const [, , name] = rows.find((row) => row.startsWith(`${accessKey},`))?.split(',') ?? [];
      const found = loadAll(readFileSync(join(out, 'secrets.yaml'), 'utf8')).find(
        ({ metadata }) => metadata.name === name,
      );
      return found && valuesOf(found);
    },
  };
}

export const pathOf = (bucket, key) => `/${bucket}/${key.split('/').map(encodeURIComponent).join('/')}`;

export const ODD_NAMES = [
  'with space',
  'café/crème',
  '100%25 %',
  'a+b',
  'folder/',
  ' #lead',
  'line\nbreak',
  'wide／slash',
];
