import type { Path, Problem } from '../../schemas/validation/builders.ts';
import type { PolicySource } from '../../schemas/fields.ts';
import { inputKey, type InputKind } from '../../schemas/inputs.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import { findKeyPair, type KeyPairReference } from '../../schemas/keys/key-pair.ts';
import { CONFIG_ENV, variablesIn } from '../../schemas/keys/config-env.ts';
import { recode, type KubeObject } from '../../schemas/resource.ts';
import { likelyMeant } from '../../schemas/validation/explain.ts';
import type { Keys } from '../../backends/contract/backend.ts';
import { readPolicy } from '../../s3-documents/policy.ts';
import { Failure, permanent } from '../../failures/failure.ts';
import { blankedPolicy, isExempt } from '../../schemas/validation/substitution.ts';
import { digestOf } from '../../schemas/values/digest.ts';

export type FetchInput = (kind: InputKind, name: string) => Promise<KubeObject | undefined>;

interface KeyReference {
  name: string;
  key: string;
}

/** Editors and `echo` add these, and no key or document begins or ends with them on purpose. */
const withoutFraming = (text: string): string => text.replace(/^\uFEFF/, '').replace(/[\r\n]{1,8}$/, '');

function textIn({ kind, data = {} }: KubeObject, key: string): string | undefined {
  if (!Object.hasOwn(data, key)) return undefined;
  const stored = data[key] ?? '';
  return withoutFraming(kind === 'Secret' ? Buffer.from(stored, 'base64').toString() : stored);
}

/** A Secret without a pair of its own is read through its `config.env`, if it has one. */
function withVariablesAsKeys(secret: KubeObject, reference: KeyPairReference): KubeObject {
  const file = textIn(secret, CONFIG_ENV);
  if (file === undefined) return secret;
  const own = findKeyPair(reference, (key) => textIn(secret, key));
  if ('ambiguity' in own || own.every((key) => textIn(secret, key))) return secret;
  return { ...secret, data: { ...recode(Object.fromEntries(variablesIn(file)), 'utf8', 'base64'), ...secret.data } };
}

/** Reads the Secrets and ConfigMaps of one reconcile, and remembers their versions and what to redact. */
export class Inputs {
  readonly versions: Record<string, string> = {};
  readonly secrets: string[] = [];
  /** About the documents that were read. */
  readonly warnings: Problem[] = [];
  readonly #fetch: FetchInput;
  readonly #salt: string | undefined;

  /** `salt`: a secret, where statuses are kept in a place that more people can read than the specs. */
  constructor(fetch: FetchInput, salt?: string) {
    this.#fetch = fetch;
    this.#salt = salt;
  }

  /** For a status, of fields that may have a token in them. */
  digestOf(value: unknown): string {
    return digestOf(this.#salt === undefined ? value : [this.#salt, value]);
  }

  async read(kind: InputKind, name: string, path?: Path): Promise<KubeObject> {
    const object = await this.#fetch(kind, name);
    this.versions[inputKey({ kind, name })] = object?.metadata.resourceVersion ?? '';
    if (object) return object;
    const message = `${kind} ${name} does not exist: create it in the same namespace`;
    throw permanent(`${kind}NotFound`, message, path).with({ missing: { kind, name } });
  }

  value(object: KubeObject, key: string, path?: Path): string {
    const text = textIn(object, key);
    if (text) return text;
    const near = likelyMeant(key, Object.keys(object.data ?? {}));
    const problem =
      text === undefined
        ? `has no key "${key}": ${near ? `rename "${near}", or ` : ''}add it`
        : `has an empty "${key}": fill it in`;
    throw permanent('KeyNotFound', `${object.kind} ${object.metadata.name} ${problem}`, path);
  }

  secret(object: KubeObject, key: string, path?: Path): string {
    const value = this.value(object, key, path);
    this.secrets.push(value);
    return value;
  }

  keyPair(secret: KubeObject, reference: KeyPairReference, path?: Path): Keys {
    const holder = withVariablesAsKeys(secret, reference);
    const names = findKeyPair(reference, (key) => textIn(holder, key));
    if ('ambiguity' in names) throw permanent('InvalidSecret', names.ambiguity, path);
    // A hint to rename `MINIO_ROOT_PASSWORD_FILE` would make a path the server's password.
    const unset = holder === secret ? undefined : names.find((name) => textIn(holder, name) === undefined);
    if (unset) {
      const message = `Secret ${secret.metadata.name} has no key "${unset}", and its ${CONFIG_ENV} does not set it: add the key to the Secret`;
      throw permanent('KeyNotFound', message, path);
    }
    return { accessKey: this.value(holder, names[0], path), secretKey: this.secret(holder, names[1], path) };
  }

  /** `parse` also gets the ConfigMap that the text is in. */
  async document<T>(
    { name, key }: KeyReference,
    path: Path,
    parse: (text: string, source: string, holder: KubeObject) => T,
  ): Promise<T> {
    const holder = await this.read('ConfigMap', name, path);
    const text = this.value(holder, key, path);
    return atField(path, () => parse(text, `ConfigMap ${name}, key ${key},`, holder));
  }

  async policy({ configMapKeyRef, inline = '' }: PolicySource, path: Path): Promise<JsonObject> {
    const field = [...path, configMapKeyRef ? 'configMapKeyRef' : 'inline'];
    const parse = (written: string | JsonObject, source: string, holder?: KubeObject): JsonObject => {
      const policy = readPolicy(written, source);
      if (!isExempt(holder?.metadata)) this.warnings.push(...blankedPolicy(policy, field));
      return policy;
    };
    return configMapKeyRef
      ? this.document(configMapKeyRef, field, parse)
      : atField(field, () => parse(inline, 'the policy'));
  }
}

function atField<T>(path: Path, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw error instanceof Failure ? permanent(error.reason, error.message, path) : error;
  }
}
