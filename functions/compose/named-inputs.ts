import { inputKey, inputsOf, named, type InputName } from '../../schemas/inputs.ts';
import { ITEM_LIST_NAMES, ITEM_LISTS, type Tenant } from '../../schemas/tenant.ts';
import { validateResource } from '../../schemas/validate.ts';
import { podSecretsOf } from './servers/pod-secrets.ts';

export interface NamedInput extends InputName {
  /** Whether compose() looks at the data. For the others, metadata is enough. */
  content: boolean;
}

/** The Secrets and ConfigMaps that compose() needs to see. An invalid Tenant needs none. */
export function namedInputs(tenant: Tenant): NamedInput[] {
  if (validateResource('Tenant', tenant).length > 0) return [];
  const { spec } = tenant;
  const inputs = new Map<string, NamedInput>();
  const add = (names: InputName[], content: boolean): void => {
    for (const input of names) inputs.set(inputKey(input), { ...input, content });
  };
  add(named('Secret', spec.credsSecret?.name, spec.external?.caSecret?.name), false);
  for (const list of ITEM_LIST_NAMES) {
    for (const entry of spec[list] ?? []) add(inputsOf(ITEM_LISTS[list], entry), false);
  }
  if (spec.pools) add(named('Secret', ...podSecretsOf(spec).map((secret) => secret.name)), true);
  return [...inputs.values()];
}
