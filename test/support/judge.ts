// Whether two servers hold the same. It shares no code with migrate, and trusts no list to name the objects: it asks
// for each name that the test wrote.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import pLimit from 'p-limit';

const OWN = /^(content-(type|language|disposition|encoding)|cache-control|x-amz-meta-(?!tenantry-migrated$).*)$/;
const WITH_CHECKSUMS = { 'x-amz-checksum-mode': 'ENABLED' };

const escaped = (key) => key.split('/').map(encodeURIComponent).join('/');
const field = (xml, name) => new RegExp(`<${name}>(.*?)</${name}>`, 's').exec(xml)?.[1];

/** Newest first. With `metadata`, RustFS has markers in their places. */
async function versionsOf({ s3 }, bucket, key) {
  const query = `versions&metadata=true&encoding-type=url&prefix=${encodeURIComponent(key)}`;
  const list = await s3.read(`/${bucket}?${query}`);
  const nameIn = (xml) =>
    field(list, 'EncodingType')
      ? decodeURIComponent(field(xml, 'Key').replaceAll('+', ' '))
      : field(xml, 'Key')
          .replace(/&#(x?\w+);/g, (_all, code) => String.fromCodePoint(Number(`0${code}`)))
          .replaceAll('&amp;', '&');
  return [...list.matchAll(/<(Version|DeleteMarker)>.*?<\/\1>/gs)]
    .filter(([xml]) => nameIn(xml) === key)
    .map(([xml, type]) => ({
      id: field(xml, 'VersionId'),
      date: Date.parse(field(xml, 'LastModified')),
      isMarker: type === 'DeleteMarker',
    }));
}

async function contentOf({ s3 }, path, id, { tags, locks, checksums, dates }) {
  const version = id ? `versionId=${id}` : '';
  const { status, headers, text } = await s3.send('GET', id ? `${path}?${version}` : path, undefined, WITH_CHECKSUMS);
  if (status === 404 && /<Code>NoSuch(Key|Version)</.test(text)) return 'absent';
  assert.equal(status, 200, `${path}: ${text.slice(0, 200)}`);
  const isOwn = (name) => OWN.test(name) || (checksums && /^x-amz-checksum-(crc|sha)/.test(name));
  // RustFS shows locks only in the reply to a HEAD.
  const locking = locks ? (await s3.send('HEAD', id ? `${path}?${version}` : path)).headers : {};
  const until = Date.parse(locking['x-amz-object-lock-retain-until-date']);
  const tagging = tags ? await s3.read(`${path}?tagging${id ? `&${version}` : ''}`) : '';
  return {
    bytes: createHash('sha256').update(text).digest('hex'),
    headers: Object.fromEntries(Object.entries(headers).filter(([name]) => isOwn(name))),
    tags: (tagging.match(/<Tag>.*?<\/Tag>/gs) ?? []).map((tag) => `${field(tag, 'Key')}=${field(tag, 'Value')}`).sort(),
    retention: locks && until > 0 && `${locking['x-amz-object-lock-mode']} ${Math.ceil(until / 1000)}`,
    isHeld: locks && locking['x-amz-object-lock-legal-hold'] === 'ON',
    date: dates && headers['last-modified'],
  };
}

async function stateOf(server, bucket, key, aspects) {
  const path = `/${bucket}/${escaped(key)}`;
  const state = { current: await contentOf(server, path, undefined, aspects), history: [] };
  for (const { id, date, isMarker } of aspects.history ? await versionsOf(server, bucket, key) : [])
    state.history.push({
      is: isMarker ? 'marker' : await contentOf(server, path, id, aspects),
      ...(aspects.ids && { id, date }),
    });
  return state;
}

/** `aspects` are what both servers can keep: history, tags, locks, checksums, dates and ids. */
export async function assertSame(source, destination, bucket, keys, aspects, note = '') {
  await pLimit(8).map([...keys], async (key) => {
    const [original, copy] = await Promise.all([source, destination].map((one) => stateOf(one, bucket, key, aspects)));
    assert.deepEqual({ [`${bucket}/${key} ${note}`]: copy }, { [`${bucket}/${key} ${note}`]: original });
  });
}
