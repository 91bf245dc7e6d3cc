import type { Path } from '../schemas/builders.ts';
import type { PolicySource } from '../schemas/fields.ts';
import { inputKey, type InputKind } from '../schemas/inputs.ts';
import type { JsonObject } from '../schemas/json.ts';
import type { KubeObject } from '../schemas/resource.ts';
import { likelyMeant } from '../schemas/explain.ts';
import type { Keys } from '../backends/backend.ts';
import { readPolicy } from '../s3-documents/policy.ts';
import { Failure, permanent } from '../failures/failure.ts';

export type FetchInput = (kind: InputKind, name: string) => Promise<KubeObject | undefined>;

interface KeyReference {
  name: string;
  key: string;
}

/** Editors and `echo` add these, and no key or document begins or ends with them on purpose. */
const withoutFraming = (text: string): string => text.replace(/^\uFEFF/, '').replace(/[\r\n]{1,8}$/, '');

/** Reads the Secrets and ConfigMaps of one reconcile, and remembers their versions and what to redact. */
export class Inputs {
  readonly versions: Record<string, string> = {};
  readonly secrets: string[] = [];
  readonly #fetch: FetchInput;

  constructor(fetch: FetchInput) {
    this.#fetch = fetch;
  }

  async read(kind: InputKind, name: string, path?: Path): Promise<KubeObject> {
    const object = await this.#fetch(kind, name);
    this.versions[inputKey({ kind, name })] = object?.metadata.resourceVersion ?? '';
    if (!object)
      throw permanent(`${kind}NotFound`, `${kind} ${name} does not exist: create it in the same namespace`, path);
    return object;
  }

  /** The value under the first of `keys` that is there. */
  value(object: KubeObject, keys: string[], path?: Path): string {
    const { kind, metadata, data = {} } = object;
    const key = keys.find((candidate) => Object.hasOwn(data, candidate));
    const text =
      key && withoutFraming(kind === 'Secret' ? Buffer.from(data[key] ?? '', 'base64').toString() : (data[key] ?? ''));
    if (text) return text;
    const near = key ? undefined : likelyMeant(keys[0] ?? '', Object.keys(data));
    const problem = key
      ? `has an empty "${key}": fill it in`
      : `has no key "${keys[0]}": ${near ? `rename "${near}", or ` : ''}add it`;
    throw permanent('KeyNotFound', `${kind} ${metadata.name} ${problem}`, path);
  }

  secret(object: KubeObject, keys: string[], path?: Path): string {
    const value = this.value(object, keys, path);
    this.secrets.push(value);
    return value;
  }

  keyPair(secret: KubeObject, path?: Path): Keys {
    return {
      accessKey: this.value(secret, ['accesskey', 'CONSOLE_ACCESS_KEY'], path),
      secretKey: this.secret(secret, ['secretkey', 'CONSOLE_SECRET_KEY'], path),
    };
  }

  async document<T>({ name, key }: KeyReference, path: Path, parse: (text: string, source: string) => T): Promise<T> {
    const text = this.value(await this.read('ConfigMap', name, path), [key], path);
    return atField(path, () => parse(text, `ConfigMap ${name}, key ${key},`));
  }

  async policy({ configMapKeyRef, inline = '' }: PolicySource, path: Path): Promise<JsonObject> {
    if (configMapKeyRef) return this.document(configMapKeyRef, [...path, 'configMapKeyRef'], readPolicy);
    return atField([...path, 'inline'], () => readPolicy(inline, 'the policy'));
  }
}

function atField<T>(path: Path, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw error instanceof Failure ? permanent(error.reason, error.message, path) : error;
  }
}
