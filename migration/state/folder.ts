import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Setting } from '../../backends/contract/backend.ts';
import { ITEMS } from '../../schemas/kinds/items.ts';
import { isObject, parseJson, defined } from '../../schemas/values/json.ts';
import { recode, type KubeObject } from '../../schemas/resource.ts';
import { itemsIn, revisionOf } from '../../offline/forecast/revision.ts';
import { readManifests } from '../../offline/manifests/manifests.ts';
import { isSomeoneElses, PRIVATE, writeWhole } from '../../text/files.ts';
import { toYaml } from '../../text/yaml.ts';
import { UserError } from '../../failures/user-error.ts';
import { describedIn, labelOf } from '../configuration/described.ts';
import type { Draft } from '../identities.ts';
import { holdLock } from './lock.ts';
import type { MovedItem } from '../configuration/merge.ts';
import type { Lacks } from '../../backends/contract/capabilities.ts';
import { withoutDeclared } from '../teams/successor.ts';
import type { Condition } from '../../schemas/status.ts';

const [MANIFESTS, SECRETS, KEY_MAP] = ['tenant.yaml', 'secrets.yaml', 'key-map.csv'];
const HEADING = '# Written by tenantry migrate, which writes it again at each run.\n';
/** Hidden, and with no ending that a tool would take for a manifest's. */
const RECORDS = '.state';

export interface BucketRecord {
  /** Tells these two buckets from others that have had their name. */
  place?: string;
  /** Some run has found that all its objects match. */
  wasProved?: boolean;
  /** A final run has found that too, so apps may be using the destination. */
  wasCutOver?: boolean;
  hadJob?: boolean;
  /** Settings that are changed while objects are copied, as they are to be again. Null is not set. */
  held?: Partial<Record<Setting, unknown>>;
}

/** A stored format: what runs have put on the destination, besides objects. */
export interface MigrationState {
  format: 1;
  /** By label. */
  items: Record<string, MovedItem>;
  /** By name, the Secrets that runs have made, so that a new key is made once. */
  secrets: Record<string, Record<string, string>>;
  buckets: Record<string, BucketRecord>;
  /** What a plain S3 destination was found to lack, and where. */
  lacks?: Lacks & { endpoint: string };
  /** Whether the destination's keys were found to stay within their policies. */
  keyTrial?: Condition;
  /** The state of the runs that went the way back. */
  back?: MigrationState;
  /** The state was worked out from the manifests, which do not say how far their run came. */
  isInferred?: boolean;
}

export const emptyState = (): MigrationState => ({ format: 1, items: {}, secrets: {}, buckets: {} });

/** The folder of `--out`. */
export class OutFolder {
  readonly #path: string;

  constructor(path: string) {
    this.#path = path;
  }

  pathOf(...names: string[]): string {
    return join(this.#path, ...names);
  }

  journalOf(bucket: string): string {
    return this.pathOf(RECORDS, `${bucket}.objects`);
  }

  async readState(namespace: string): Promise<MigrationState> {
    const files = [MANIFESTS, SECRETS].map((file) => this.pathOf(file)).filter((path) => existsSync(path));
    const foreign = files.find((path) => isSomeoneElses(path, HEADING));
    if (foreign)
      throw new UserError(
        `--out: ${foreign} is not from an earlier run, and would be overwritten: name another folder`,
      );
    const path = this.pathOf(RECORDS, 'configuration');
    if (!existsSync(path)) return this.#inferState(files, namespace);
    const state = parseJson(readFileSync(path));
    if (isObject(state) && state.format === 1) return state as unknown as MigrationState;
    throw new UserError(`--out: ${path} is damaged, or from a later release: restore it, or upgrade tenantry`);
  }

  /** Two runs at once would each send the same versions. */
  lock(): void {
    holdLock(this.pathOf(RECORDS));
  }

  saveState({ isInferred: _until, ...state }: MigrationState): void {
    // The state has keys in it, and lies beside a file that is to be committed.
    if (!existsSync(this.pathOf(RECORDS, '.gitignore'))) this.write(join(RECORDS, '.gitignore'), '*\n');
    this.write(join(RECORDS, 'configuration'), JSON.stringify(state), PRIVATE);
  }

  saveManifests(resources: KubeObject[], secrets: KubeObject[], keyMap: Draft['keyMap']): void {
    this.write(SECRETS, HEADING + toYaml(...secrets), PRIVATE);
    this.write(MANIFESTS, HEADING + toYaml(...resources));
    const quoted = (text: string): string => (/^[\w.-]*$/.test(text) ? text : `"${text.replaceAll('"', '""')}"`);
    const rows = keyMap.map(({ from, to, secret, isChanged }) =>
      [from, to, secret, isChanged ? 'yes' : 'no'].map(quoted).join(),
    );
    this.write(KEY_MAP, ['old access key,new access key,Secret,changed', ...rows, ''].join('\n'));
  }

  write(file: string, text: string, mode?: number): void {
    writeWhole('--out', this.pathOf(file), text, mode);
  }

  /** Releases that kept no state wrote into the manifests what they put on the destination. */
  async #inferState(files: string[], namespace: string): Promise<MigrationState> {
    const objects = revisionOf(await readManifests(files, namespace, 'generated files'), {});
    const secrets = new Map(
      [...objects.values()]
        .filter(({ data }) => data)
        .map(({ metadata, data = {} }) => [metadata.name, recode(data, 'base64', 'utf8')]),
    );
    const lists: Draft['lists'] = {};
    for (const { kind, spec } of itemsIn(objects)) {
      const entry = defined({ ...spec, storeRef: undefined, naming: undefined });
      (lists[ITEMS[kind].list] ??= []).push(entry as { name: string });
    }
    const items = describedIn({ lists: withoutDeclared({ lists, secrets }), secrets }).map(
      (item) => [labelOf(item), { ...item, seen: item.fields }] as const,
    );
    return {
      ...emptyState(),
      items: Object.fromEntries(items),
      secrets: Object.fromEntries(secrets),
      isInferred: true,
    };
  }
}
