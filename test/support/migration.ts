import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { asStream, resource, secret, valuesOf } from './manifests.ts';
import { tempDir, tempFile, tenantry, CLI, Daemon } from './processes.ts';
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';

export function storeFile({ external, keys, place = ['storage', 'prod'], sharing, tenant, others = [] }) {
  const [namespace, name] = place;
  const credsSecret = { name: `${name}-root` };
  const store = tenant
    ? { ...tenant, spec: { ...tenant.spec, credsSecret } }
    : resource('ObjectStore', namespace, name, { ...external, credsSecret, sharing });
  return tempFile('store.yaml', asStream([store, secret(namespace, credsSecret.name, keys), ...others]));
}

export function migration(source, destination, ...always) {
  const out = join(tempDir(), 'out');
  const args = ['migrate', '--from', storeFile(source), '--to', storeFile(destination), '--out', out, ...always];
  return {
    out,
    args,
    run: (...flags) => tenantry([...args, ...flags]),
    /** The way back, with only these flags. */
    back: (...flags) => tenantry(['migrate', '--from', args[4], '--to', args[2], '--out', out, ...flags]),
    /** Resolves to what it printed. */
    async must(...flags) {
      const { code, stdout, stderr } = await tenantry([...args, ...flags]);
      assert.equal(code, 0, stdout + stderr);
      return stdout;
    },
    async kill(when, ...flags) {
      await (await new Daemon(process.execPath, [CLI, ...args, ...flags], {}, when).start()).stop();
    },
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

/** Each version and marker newest first, with a digest of its bytes, its tags and its locks. */
export async function historyOf(s3, bucket) {
  const history = [];
  const listed = [...(await s3.read(`/${bucket}?versions`)).matchAll(/<(Version|DeleteMarker)>.*?<\/\1>/gs)].map(
    ([xml, type]) => [
      type,
      ...['Key', 'VersionId', 'LastModified'].map((field) => new RegExp(`<${field}>(.*?)<`).exec(xml)[1]),
    ],
  );
  listed.sort(([, key, , at], [, otherKey, , otherAt]) => key.localeCompare(otherKey) || otherAt.localeCompare(at));
  for (const [type, key, id] of listed) {
    if (type === 'DeleteMarker') history.push(`${key} marker`);
    if (type === 'DeleteMarker') continue;
    const path = `${pathOf(bucket, key)}?versionId=${id}`;
    const [text, { headers }] = [await s3.read(path), await s3.send('HEAD', path)];
    const tags = (await s3.read(`${path}&tagging`)).match(/<Tag>.*?<\/Tag>/gs)?.sort() ?? [];
    const [mode, until, held] = ['mode', 'retain-until-date', 'legal-hold'].map(
      (name) => headers[`x-amz-object-lock-${name}`],
    );
    const locks = [mode, until && Math.ceil(Date.parse(until) / 1000), held === 'ON' && 'held'];
    history.push([key, createHash('md5').update(text).digest('hex'), ...tags, ...locks].filter(Boolean).join(' '));
  }
  return history;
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
