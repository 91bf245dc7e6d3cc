import { isDeepStrictEqual as equal } from 'node:util';
import type { Backend, SettingAccess } from '../../backends/contract/backend.ts';
import { canonicalPolicy } from '../../s3-documents/policy.ts';
import { defined, type JsonObject } from '../../schemas/values/json.ts';
import { API_VERSION, type KubeObject, secretOf } from '../../schemas/resource.ts';
import { formatProblems, validateResource } from '../../schemas/validation/validate.ts';
import { asResources } from '../../offline/manifests/as-resources.ts';
import { type Manifest, stopOnErrors } from '../../offline/manifests/manifests.ts';
import { Workspace, type WorkspaceOptions } from '../../offline/workspace.ts';
import { labelOf, ItemReader, type DescribedItem, type Fields, type Configuration } from './described.ts';
import { readSetting } from '../copy/held-settings.ts';
import type { Side } from '../sides.ts';
import { withDeclared, type Replaced } from '../teams/successor.ts';
import { standingRisks } from '../../offline/manifests/standing-risks.ts';
import { applyAll } from '../../offline/apply/apply.ts';

export interface ApplyOptions {
  parallelism: number;
  timeout: number;
  requestTimeout: number;
}

export function resourcesOf({ lists }: Configuration, { store, backend }: Side, replaced?: Replaced): KubeObject[] {
  const { credsSecret, sharing, acceptRisks: accepted = [], servers: _none, ...external } = store.spec;
  const risks = [...new Set([...accepted, ...standingRisks(lists, backend.capabilities)])];
  const acceptRisks = risks.length > 0 ? risks : undefined;
  const spec = defined({
    external,
    credsSecret,
    sharing,
    acceptRisks,
    ...(replaced ? withDeclared(lists, replaced) : lists),
  });
  const { name, namespace } = store.metadata;
  const { labels, annotations } = replaced?.tenant.metadata ?? {};
  const metadata = defined({ name, namespace, labels, annotations });
  return asResources({ apiVersion: API_VERSION, kind: 'Tenant', metadata, spec });
}

export function secretsOf({ secrets }: Configuration, side: Side): KubeObject[] {
  const { namespace } = side.store.metadata;
  const made = [...secrets].map(([name, values]) => secretOf(namespace, name, values));
  return [...side.secrets, ...made];
}

/** Throws if the engine would refuse it, with no call to the server. */
export async function workspaceOf(
  configuration: Configuration,
  side: Side,
  { requestTimeout, marks }: WorkspaceOptions,
): Promise<Workspace> {
  const located = (object: KubeObject): Manifest => ({
    object,
    locate: (problem) => `the translation, ${formatProblems([problem])}`,
  });
  const [resources, secrets] = [resourcesOf(configuration, side), secretsOf(configuration, side)];
  const errors = resources.flatMap((object) =>
    validateResource(object.kind as 'Tenant', object).map((problem) => located(object).locate(problem)),
  );
  stopOnErrors(errors);
  const workspace = await Workspace.of(
    {
      resources: resources.map(located),
      inputs: secrets.map(located),
      namespaces: [],
      claims: [],
      classes: [],
      errors,
      overlooked: [],
    },
    { requestTimeout, marks },
  );
  stopOnErrors(workspace.errors);
  return workspace;
}

/** Records the manifest as applied, so that `apply` undoes what is later taken out of it. */
export async function recordManifest(configuration: Configuration, side: Side, options: ApplyOptions): Promise<void> {
  const { parallelism, timeout } = options;
  const workspace = (): Promise<Workspace> => workspaceOf(configuration, side, options);
  const { results } = await applyAll(workspace, { parallelism, timeout, migration: 'names' });
  stopOnErrors(results.flatMap(({ error }) => error?.message ?? []));
}

async function hasSettings(destination: Backend, bucket: string): Promise<boolean> {
  for (const access of Object.values<SettingAccess<unknown>>(destination.settings))
    if ((await readSetting(access, bucket)) !== undefined) return true;
  return false;
}

async function isAnother({ kind, fields }: DescribedItem, there: Fields, destination: Backend): Promise<boolean> {
  const policyOf = ({ document }: Fields): JsonObject => canonicalPolicy((document as { inline: JsonObject }).inline);
  if (kind === 'Policy') return !equal(policyOf(fields), policyOf(there));
  if (kind === 'Bucket') return hasSettings(destination, fields.name);
  return !fields.secretValues?.secretkey || !equal(fields.secretValues, there.secretValues);
}

/** In words, what the destination has under the names of `items`, and is not the same. */
export async function whatIsInTheWay(
  items: DescribedItem[],
  destination: Backend,
  parallelism: number,
): Promise<string[]> {
  const existing = await ItemReader.read(destination, items, parallelism);
  const found: string[] = [];
  for (const item of items) {
    const there = existing.get(labelOf(item));
    if (there && (await isAnother(item, there, destination))) found.push(labelOf(item));
  }
  return found;
}
