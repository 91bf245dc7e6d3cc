import type { Problem } from '../../schemas/validation/builders.ts';
import { isObject, type JsonObject } from '../../schemas/values/json.ts';
import { idOf, recode, type KubeObject } from '../../schemas/resource.ts';
import { namedInputs } from '../../functions/compose/named-inputs.ts';
import { itemChildren } from '../../functions/compose/provisioning.ts';
import { named, type InputName } from '../../schemas/inputs.ts';
import { inputsOf } from '../../schemas/kinds/definitions.ts';
import { descriptorOf, isItem } from '../../schemas/kinds/items.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';

const isCiphertext = (value: unknown): boolean => typeof value === 'string' && value.startsWith('ENC[');

function checkValue(value: unknown, isEncoded: boolean): string | undefined {
  if (typeof value !== 'string') return 'must be text: put it in quotes';
  if (isCiphertext(value)) return 'is still encrypted: pipe the file through sops -d';
  const compact = value.replace(/\s/g, '');
  const isBase64 = compact.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(compact);
  return isEncoded && !isBase64 ? 'is not base64: encode it, or move it to stringData' : undefined;
}

/** Checks a Secret or ConfigMap in a file. No message quotes a value. */
export function checkInput(document: JsonObject): Problem[] {
  const { kind, metadata } = document;
  if (!isObject(metadata) || typeof metadata.name !== 'string')
    return [{ path: ['metadata', 'name'], message: 'is required, as text: add it' }];
  return ['data', 'stringData'].flatMap((field): Problem[] => {
    const values = document[field] ?? {};
    if (!isObject(values)) return [{ path: [field], message: 'must be a block of keys and values' }];
    return Object.entries(values).flatMap(([key, value]) => {
      const message = checkValue(value, kind === 'Secret' && field === 'data');
      return message ? [{ path: [field, key], message }] : [];
    });
  });
}

/** What `flux build` prints for a value that is encrypted in Git. It must never become a password. */
const MASK = '**SOPS**';

const valuesIn = ({ data, stringData }: JsonObject): unknown[] =>
  [data, stringData].flatMap((block) => (isObject(block) ? Object.values(block) : []));

export function isMasked(document: JsonObject): boolean {
  const values = valuesIn(document);
  return values.includes(MASK) || values.includes(Buffer.from(MASK).toString('base64'));
}

export const isEncrypted = (document: JsonObject): boolean => valuesIn(document).some(isCiphertext);

/** The ids of the Secrets and ConfigMaps that these resources read or write. Any other is some app's. */
export function inputsUsedBy(resources: KubeObject[]): Set<string> {
  const usedBy = (object: KubeObject): InputName[] => {
    const isTenant = object.kind === 'Tenant';
    const items = (isTenant ? itemChildren(object as Tenant) : [object]).filter(isItem);
    return [
      ...(isTenant ? namedInputs(object as Tenant, []) : inputsOf(object)),
      ...items.flatMap((item) => named('Secret', descriptorOf(item).writesSecret?.(item))),
    ];
  };
  return new Set(
    resources.flatMap((object) =>
      usedBy(object).map(({ kind, name }) =>
        idOf({ apiVersion: 'v1', kind, metadata: { name, namespace: object.metadata.namespace } }),
      ),
    ),
  );
}

/** The object as the API server would store it. */
export function withMergedData({ stringData, ...document }: JsonObject): JsonObject {
  const encoded = recode((stringData ?? {}) as Record<string, string>, 'utf8', 'base64');
  return { ...document, data: { ...(document.data as object | undefined), ...encoded } };
}
