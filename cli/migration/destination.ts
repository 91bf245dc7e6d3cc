import { isDeepStrictEqual as equal } from 'node:util';
import { type Backend, type SettingAccess, NO_READER } from '../../backends/backend.ts';
import { asFailure } from '../../failures/failure.ts';
import { canonicalPolicy } from '../../s3-documents/policy.ts';
import type { BucketEntry } from '../../schemas/bucket.ts';
import { defined, type JsonObject } from '../../schemas/json.ts';
import { API_VERSION, type KubeObject, secretOf } from '../../schemas/resource.ts';
import { formatProblems, validateResource } from '../../schemas/validate.ts';
import { applyAll } from '../offline/apply.ts';
import { asResources } from '../manifests/as-resources.ts';
import { type Manifest, stopOnErrors } from '../manifests/manifests.ts';
import { Workspace } from '../offline/workspace.ts';
import { block } from '../output/plan-formats.ts';
import { UserError } from '../user-error.ts';
import { AFTER_THE_COPY } from './buckets.ts';
import type { Earlier } from './folder.ts';
import type { Draft } from './identities.ts';
import type { Side } from './sides.ts';
import { ITEM_KINDS, ITEMS, type ItemKind } from '../../schemas/items/all.ts';

export interface ApplyOptions {
  parallelism: number;
  timeout: number;
  requestTimeout: number;
}

export function resourcesOf(lists: Draft['lists'], { store }: Side): KubeObject[] {
  const { credsSecret, sharing, servers: _none, ...external } = store.spec;
  const filled = Object.entries(lists).filter(([, entries]) => entries.length > 0);
  const spec = defined({ external, credsSecret, sharing, ...Object.fromEntries(filled) });
  const { name, namespace } = store.metadata;
  return asResources({ apiVersion: API_VERSION, kind: 'Tenant', metadata: { name, namespace }, spec });
}

export function secretsOf({ secrets }: Draft, side: Side): KubeObject[] {
  const { namespace } = side.store.metadata;
  const made = [...secrets].map(([name, values]) => secretOf(namespace, name, values));
  return [...side.secrets, ...made];
}

/** Throws if the engine would refuse them, with no call to the server. */
export async function workspaceOf(
  resources: KubeObject[],
  secrets: KubeObject[],
  { requestTimeout }: ApplyOptions,
): Promise<Workspace> {
  const located = (object: KubeObject): Manifest => ({
    object,
    locate: (problem) => `the translation, ${formatProblems([problem])}`,
  });
  const errors = resources.flatMap((object) =>
    validateResource(object.kind as 'Tenant', object).map((problem) => located(object).locate(problem)),
  );
  stopOnErrors(errors);
  const workspace = await Workspace.of(
    { resources: resources.map(located), inputs: secrets.map(located), namespaces: [], errors, overlooked: [] },
    { requestTimeout },
  );
  stopOnErrors(workspace.errors);
  return workspace;
}

export async function applyTo(workspace: Workspace, limits: ApplyOptions): Promise<void> {
  const failed = (await applyAll(workspace, limits)).filter(({ error }) => error);
  if (failed.length > 0)
    throw new UserError(
      ...failed.map((result) => block({ ...result, changes: [] }, false)),
      'The destination did not take its configuration. Mend that, and run this again.',
    );
}

async function hasSettings(destination: Backend, bucket: string): Promise<boolean> {
  for (const access of Object.values<SettingAccess<unknown>>(destination.settings)) {
    const value = await access.read(bucket).catch((error: unknown) => {
      if (asFailure(error).details.code !== NO_READER) throw error;
    });
    if (value !== undefined) return true;
  }
  return false;
}

/** In words, what the destination has under a name that the migration needs, and that no earlier run put there. */
export async function whatIsInTheWay(
  { lists, secrets }: Draft,
  destination: Backend,
  earlier: Earlier,
): Promise<string[]> {
  const { identities, groups, buckets, eventTargets } = destination;
  // No tier moves, and an AccessKey's name is nothing on a server.
  const isThere: Record<ItemKind, ((entry: JsonObject & { name: string }) => Promise<unknown>) | undefined> = {
    Tier: undefined,
    AccessKey: undefined,
    async Policy({ name, document }) {
      const found = await identities?.readPolicy(name);
      return found && !equal(canonicalPolicy(found), canonicalPolicy((document as { inline: JsonObject }).inline));
    },
    async User({ name, credsSecret }) {
      const secretKey = secrets.get((credsSecret as { name: string }).name)?.secretkey ?? '';
      return (await identities?.readUser(name)) && !(await identities?.keyWorks({ accessKey: name, secretKey }));
    },
    Group: async ({ name }) => groups?.read(name),
    EventTarget: async ({ name }) => (await eventTargets?.list(false))?.some((target) => target.name === name),
    Bucket: async ({ name }) => (await buckets.findByName(name)) && hasSettings(destination, name),
  };
  const found: string[] = [];
  for (const kind of ITEM_KINDS) {
    const moved = new Set(earlier.names[kind]);
    for (const entry of lists[ITEMS[kind].list] ?? [])
      if (!moved.has(entry.name) && (await isThere[kind]?.(entry))) found.push(`${kind} ${entry.name}`);
  }
  return found;
}

/** Takes off again what an earlier run put on after its copy. */
export async function clearForCopy({ settings }: Backend, entry: BucketEntry): Promise<void> {
  for (const [setting, field] of Object.entries(AFTER_THE_COPY)) {
    const access =
      entry[field] && (settings[setting as keyof typeof AFTER_THE_COPY] as SettingAccess<unknown> | undefined);
    if (access && (await access.read(entry.name)) !== undefined) await access.write(entry.name, undefined);
  }
}
