import { idOf, type KubeObject } from '../../schemas/resource.ts';
import { MemoryHost, type Environment, type ItemOutcome } from '../memory-host.ts';
import { RehearsedSecrets } from '../rehearsal/secrets.ts';
import { needsFinalizer } from '../../engine/kinds/reconcilers.ts';
import { inputIn, type Present } from './present.ts';
import { byId, itemsIn, type Objects } from './revision.ts';
import { titleOfMissing } from '../../failures/failure.ts';

/** With one of these, nothing is known of what the item has on its server. */
const BLINDING = ['SecretNotFound', 'ConfigMapNotFound', 'KeyNotFound', 'OwnedByAnother', 'InternalError'];

function asStored<T extends KubeObject>(object: T): T {
  const stored = { uid: idOf(object), generation: 1, resourceVersion: 'earlier', creationTimestamp: '1' };
  return { ...object, metadata: { ...object.metadata, ...stored } };
}

/** A cluster that has the earlier revision, before the worker has seen it. Secrets are often passed only once. */
export function presentInFiles(earlier: Objects, files: Objects): Present {
  const namespaces = [...files.values()].filter(({ kind }) => kind === 'Namespace');
  return {
    objects: byId([...namespaces, ...earlier.values()].filter(({ data }) => !data).map(asStored)),
    input(...which) {
      const input = inputIn(earlier, ...which) ?? inputIn(files, ...which);
      return Promise.resolve(input && asStored(input));
    },
    secrets: new RehearsedSecrets(),
  };
}

function whyBlind({ item, failure, actions }: ItemOutcome, environment: Environment): string | undefined {
  const blinding = failure?.parts.find(({ reason }) => BLINDING.includes(reason));
  const { missing } = blinding?.details ?? {};
  if (blinding) return missing ? `${titleOfMissing(missing)} is not in the files: add it` : blinding.message;
  const isSuffixed = 'bucketName' in (item.status ?? {}) && !('naming' in item.spec && item.spec.naming === 'Exact');
  const hasNoMarks = [...environment.stores.values()].every(({ clusterId }) => !clusterId);
  const isLost = isSuffixed && hasNoMarks && actions.some(({ id }) => id === 'bucket');
  return isLost ? 'a Suffixed bucket is found by its owner mark: pass --cluster-id, or use --cluster' : undefined;
}

/**
 * Gives each item the status that the worker would have for it, by rehearsing the earlier revision.
 * Resolves to the items of which too little is known, with why.
 */
export async function recall(present: Present, files: Objects, environment: Environment): Promise<Map<string, string>> {
  const items = itemsIn(present.objects);
  const blind = new Map<string, string>();
  const host = new MemoryHost(items, { ...environment, modeOf: () => ({ adopts: true, isEarlierRevision: true }) });
  for (const outcome of await host.settle(items)) {
    const { item } = outcome;
    const id = idOf(item);
    present.objects.set(id, item);
    const why = whyBlind(outcome, environment);
    const matters = files.has(id) || needsFinalizer(item);
    if (why && matters) blind.set(id, why);
  }
  return blind;
}
