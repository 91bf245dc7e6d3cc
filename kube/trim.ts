import type { KubeObject, Metadata } from '../schemas/resource.ts';
import type { ApiResource } from './api.ts';
import { isObject } from '../schemas/values/json.ts';

/** A copy of the whole object, and so of a Secret's data. */
const KUBECTL_COPY = 'kubectl.kubernetes.io/last-applied-configuration';
const MOST_SHARED = 20_000;
const LONGEST_SHARED = 500;
/** An upper bound on how many shared values one object adds in its life. */
const VALUES_OF_ONE = 50;

const shared = { texts: new Map<string, unknown>(), blocks: new Map<string, unknown>() };
let goneSinceCleared = 0;

/** Shared values outlive their objects, so the table of them is dropped once enough objects have gone. */
export function noteGone(): void {
  if (++goneSinceCleared * VALUES_OF_ONE < shared.texts.size + shared.blocks.size) return;
  goneSinceCleared = 0;
  shared.texts.clear();
  shared.blocks.clear();
}

function share(value: unknown): unknown {
  if (typeof value !== 'string' && typeof value !== 'object') return value;
  const [known, text] = typeof value === 'string' ? [shared.texts, value] : [shared.blocks, JSON.stringify(value)];
  if (text.length > LONGEST_SHARED) return value;
  if (known.size > MOST_SHARED) known.clear();
  if (!known.has(text)) known.set(text, value);
  return known.get(text);
}

/**
 * Objects repeat most of each other's fields, and the parser gives each its own copy. Sharing them is safe, since nothing
 * changes a cached object.
 */
function shareFields(section: unknown): void {
  if (isObject(section)) for (const key in section) section[key] = share(section[key]);
}

/** A copy without the field. It does not spread, since V8 would give each such copy a hidden class of its own. */
function without<T extends object>(object: T, field: string): T {
  return Object.fromEntries(Object.entries(object).filter(([name]) => name !== field)) as T;
}

/** What a cache keeps of an object. With `metadataOnly`, its name, its versions and those fields. */
export function trimmed(
  object: KubeObject,
  { apiVersion, kind }: ApiResource,
  metadataOnly: (keyof Metadata)[] | undefined,
): KubeObject {
  if (metadataOnly) {
    const { name, namespace, uid, resourceVersion } = object.metadata;
    const more = Object.fromEntries(metadataOnly.map((field) => [field, object.metadata[field]]));
    return { apiVersion, kind, metadata: { name, namespace, uid, resourceVersion, ...more } };
  }
  const metadata = without(object.metadata, 'managedFields');
  if (metadata.annotations?.[KUBECTL_COPY]) metadata.annotations = without(metadata.annotations, KUBECTL_COPY);
  const kept = Object.assign(without(object, 'metadata'), { apiVersion, kind, metadata });
  [metadata, kept.spec, kept.status].forEach(shareFields);
  return kept;
}
