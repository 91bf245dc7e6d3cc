// A server that is a list of one key's versions, and what migrate needs to compare two of them.
import { createHash } from 'node:crypto';
import { SERVER_KINDS } from '../../../backends/connect.ts';
import { compareKey } from '../../../migration/compare/compare-key.ts';
import { Sender } from '../../../migration/copy/sender.ts';
import { permanent } from '../../../failures/failure.ts';

const key = 'object';
const refusal = (httpStatus, code) => permanent('Rejected', code).with({ httpStatus, code });

/** `versions` is oldest first. `onWrite` is given each write of ours, to do it, fail it or keep it for later. */
export function listedServer(isVersioned, clock, onWrite = (write) => write()) {
  const self = { versions: [] };
  const find = ({ id }) => (id === undefined ? self.versions.at(-1) : self.versions.find((one) => one.id === id));
  const headersOf = ({ id, etag, text, modifiedAt, headers }) => ({
    ...headers,
    etag,
    'content-length': String(text.length),
    'last-modified': new Date(modifiedAt).toUTCString(),
    'x-amz-version-id': id,
  });
  const must = (object) => {
    if (find(object)?.text === undefined) throw refusal(404);
    return find(object);
  };
  self.put = (text, headers = {}, origin = undefined) => {
    clock.now += 2000;
    const modifiedAt = origin ? Math.floor(origin.date / 1000) : clock.now;
    const fresh = `00000000-0000-4000-8000-${String(clock.now).padStart(12, '0')}`;
    const etag = createHash('md5')
      .update(text ?? '')
      .digest('hex');
    const made = {
      id: isVersioned ? (origin?.id ?? fresh) : 'null',
      modifiedAt,
      etag,
      size: text?.length ?? 0,
      text,
      headers,
    };
    if (text === undefined) made.isMarker = true;
    else made.tags = Object.fromEntries(new URLSearchParams(headers['x-amz-tagging']));
    if (!isVersioned) self.versions = text === undefined ? [] : [made];
    else if (origin || text !== undefined || self.versions.at(-1)?.text !== undefined)
      self.versions = [...self.versions.filter(({ id }) => id !== made.id), made].sort(
        (a, b) => a.modifiedAt - b.modifiedAt,
      );
    return made;
  };
  self.purge = (id) => (self.versions = self.versions.filter((version) => version.id !== id));
  self.listed = () => self.versions.map(({ text: _text, headers: _headers, ...version }) => version);
  self.texts = () => self.versions.map(({ text }) => text ?? 'marker');
  self.objects = {
    headers: async (object) => headersOf(must(object)),
    async probe(object) {
      const found = find(object);
      if (found?.isMarker && object.id) return 'marker';
      return found?.text === undefined ? 'absent' : headersOf(found);
    },
    get: async (object) => ({ headers: headersOf(must(object)), body: Buffer.from(must(object).text) }),
    read: async (object) => Buffer.from(must(object).text),
    tags: async (object) => must(object).tags,
    setTags: async (object, tags) => void (must(object).tags = tags),
    locks: async (object) => ({ retention: must(object).retention, isHeld: must(object).isHeld === true }),
    setHold: async (object, isOn) => void (must(object).isHeld = isOn),
    setRetention: async (object, mode, until) => void (must(object).retention = { mode, until }),
    write: async (_key, body, headers, { origin, replaces }) =>
      onWrite(() => {
        const found = find({ id: origin?.id });
        if (replaces !== undefined && replaces !== (found?.text === undefined ? null : found.etag))
          throw refusal(412, 'PreconditionFailed');
        return headersOf(self.put(body.toString(), headers, origin));
      }),
    writeMarker: async (_key, origin) =>
      onWrite(() => (find(origin) ? self.purge(origin.id) : self.put(undefined, {}, origin))),
    async remove({ id }) {
      if (id && (find({ id })?.isHeld || find({ id })?.retention)) throw refusal(400, 'InvalidRequest');
      return onWrite(() => (id ? self.purge(id) : self.put(undefined)));
    },
  };
  return self;
}

/** `run` does what one run does to the key, and resolves to its last finding. `listed` stands for the source's list. */
export function runsBetween(source, destination, { isVersioned, backend = 'minio' }) {
  const self = { entry: undefined, count: 0 };
  self.run = async (rules = {}, listed = source.listed) => {
    const pair = {
      name: 'data',
      stamp: 'stamp',
      run: `run${++self.count}`,
      journal: { exists: true },
      isVersioned,
      acceptLoss: [],
      transfers: 2,
      source: source.objects,
      destination: destination.objects,
      sourceCan: SERVER_KINDS.minio.capabilities,
      destinationCan: SERVER_KINDS[backend].capabilities,
      ...rules,
    };
    const sender = new Sender(pair);
    const stored = (value) => value && JSON.parse(JSON.stringify(value));
    for (let round = 0, outcome; ; round++) {
      const row = { key, entry: self.entry, outcome, originals: listed(), present: destination.listed() };
      const finding = await compareKey(pair, row);
      self.entry = stored(finding.entry);
      if (!finding.work || round === 3 || rules.dryRun) return finding;
      outcome = stored(await sender.carryOut(stored(finding.work), { add() {} }));
      if (outcome.error === 'killed') return undefined;
    }
  };
  return self;
}
