import { SharedRead } from '../../concurrency/shared-read.ts';
import { asFailure, permanent } from '../../failures/failure.ts';
import { describeBytes, LIMITS } from '../../schemas/validation/limits.ts';
import { isWorthIt } from '../contract/bulk.ts';
import type { Call } from '../http/api-client.ts';
import type { BucketExport, ExportSource } from '../s3/buckets.ts';
import { readArchive } from './archive.ts';
import { releaseDayOf } from './deployment.ts';
import type { AdminApi } from './client.ts';

const POLICY = 'policy.json';
const TARGETS = 'bucket-targets.json';
const NOTIFICATIONS = 'notification.xml';

/** The export's file for each setting, by the operation that would read that setting. */
const FILES: Record<string, string> = {
  'read bucket tagging': 'tagging.xml',
  'read quota': 'quota.json',
  'read bucket policy': POLICY,
  'read bucket lifecycle': 'lifecycle.xml',
  'read bucket versioning': 'versioning.xml',
  'read bucket encryption': 'bucket-encryption.xml',
  'read bucket object-lock': 'object-lock.xml',
  'read bucket replication': 'replication.xml',
  'read bucket notification': NOTIFICATIONS,
  'list replication targets': TARGETS,
};
const POSITIONS = new Map(Object.values(FILES).map((file, position) => [file, position]));

/** How long no export is tried after one has failed, and how long a count of buckets is trusted. */
const REST_MS = 600_000;

/** In place of a file's text: the export cannot tell, so the server must be asked. */
const ASK = null;
type Texts = (string | typeof ASK | undefined)[];

/**
 * Replication targets hold keys, which must not stay in memory, and an export lacks their health. MinIO exports a
 * notification whose target is gone, though a read hides it. So for these two files, only "none" is believed.
 */
function keptOf(file: string, text: string): Texts[number] {
  if (file !== TARGETS && file !== NOTIFICATIONS) return text;
  return text.includes('arn:') ? ASK : undefined;
}

function replyIn(buckets: Map<string, Texts>, { operation, path, query }: Call): { body?: string } | undefined {
  const texts = buckets.get(query?.bucket ?? path[0] ?? '');
  if (texts && operation === 'read bucket location') return { body: '<LocationConstraint/>' };
  const position = POSITIONS.get(FILES[operation] ?? '');
  const body = texts && position !== undefined ? texts[position] : ASK;
  return body === ASK ? undefined : { body };
}

/** The settings of all buckets, in one reply. */
export class BucketExports implements ExportSource {
  readonly #admin: AdminApi;
  readonly #list: () => Promise<string[]>;
  readonly #versions: () => Promise<string[]>;
  readonly #read = new SharedRead(() => this.#readAll(), 0);
  #count = { buckets: 0, goodUntil: 0 };
  #restsUntil = 0;
  /** The last export, for as long as a caller still holds it. */
  #latest: WeakRef<BucketExport> | undefined;

  constructor(admin: AdminApi, list: () => Promise<string[]>, versions: () => Promise<string[]>) {
    this.#admin = admin;
    this.#list = list;
    this.#versions = versions;
  }

  noteCount(buckets: number): void {
    this.#count = { buckets, goodUntil: performance.now() + REST_MS };
  }

  async take(wanted: number, maxAgeMs = 0): Promise<BucketExport | undefined> {
    const latest = this.#latest?.deref();
    if (latest && performance.now() - latest.startedAt < maxAgeMs) return latest;
    if (!isWorthIt(wanted, 0) || performance.now() < this.#restsUntil) return undefined;
    try {
      if (performance.now() >= this.#count.goodUntil) await this.#list();
      const { buckets } = this.#count;
      return isWorthIt(wanted, buckets) && buckets <= LIMITS.exportBuckets ? await this.#read.fresh() : undefined;
    } catch (error) {
      // Exports go on being tried on an unreachable server, or it would be read bucket by bucket long after it is back.
      if (asFailure(error).reason !== 'Unreachable') this.#restsUntil = performance.now() + REST_MS;
      return undefined;
    }
  }

  async #mayLackPolicies(): Promise<boolean> {
    const { exportsPoliciesAfter: day } = this.#admin.dialect;
    if (!day) return false;
    const versions = await this.#versions().catch(() => []);
    return versions.length === 0 || versions.some((version) => (releaseDayOf(version) ?? day) <= day);
  }

  async #readAll(): Promise<BucketExport> {
    const startedAt = performance.now();
    const { mayCutExports } = this.#admin.dialect;
    // RustFS has no file for a bucket with no settings.
    const listed = mayCutExports ? [] : await this.#list();
    const buckets = new Map<string, Texts>(listed.map((name) => [name, []]));
    const distinct = new Map<string, string>();
    const files = new Set<string>();
    let keptBytes = 0;
    let current = '';
    let texts: Texts = [];

    // Many buckets have the same text for a setting, and share one copy of it.
    const shared = (text: string): string => {
      if (!distinct.has(text)) {
        distinct.set(text, text);
        keptBytes += text.length;
      }
      if (keptBytes <= LIMITS.keptExportBytes && buckets.size <= LIMITS.exportBuckets)
        return distinct.get(text) ?? text;
      throw permanent(
        'LimitExceeded',
        `the export is larger than the limit of ${describeBytes(LIMITS.keptExportBytes)}`,
      );
    };
    const onFile = (path: string, content: Buffer): void => {
      const [bucket = '', file = ''] = path.split('/');
      const position = POSITIONS.get(file);
      if (position === undefined) return;
      files.add(file);
      if (bucket !== current) [current, texts] = [bucket, []];
      const kept = keptOf(file, content.toString());
      if (kept !== undefined) texts[position] = kept && shared(kept);
      // On MinIO a bucket counts only once its last file, the targets, has come. The copy drops the list's spare room.
      if (!mayCutExports || file === TARGETS) buckets.set(bucket, texts.slice());
    };
    const call = this.#admin.call('export buckets', 'GET', ['export-bucket-metadata']);
    await readArchive(this.#admin.client, call, { mostBytes: LIMITS.replyBytes, onFile });
    distinct.clear();

    const lacksPolicies = !files.has(POLICY) && (await this.#mayLackPolicies());
    const replyTo: BucketExport['replyTo'] = (read) =>
      lacksPolicies && FILES[read.operation] === POLICY ? undefined : replyIn(buckets, read);
    const exported = { startedAt, names: () => buckets.keys(), replyTo };
    this.#latest = new WeakRef(exported);
    return exported;
  }
}
