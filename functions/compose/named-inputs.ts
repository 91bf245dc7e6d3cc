import type { Problem } from '../../schemas/validation/builders.ts';
import { inputKey, named, type InputName } from '../../schemas/inputs.ts';
import { ITEMS } from '../../schemas/kinds/items.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import { validateResource } from '../../schemas/validation/validate.ts';
import { podSecretsOf } from './servers/pods/pod-secrets.ts';
import { generatedSecretName } from '../../schemas/tenant/generated-secrets.ts';
import { generableSecrets } from './servers/generated-secrets.ts';
import { validPartOf } from './partial.ts';

export interface NamedInput extends InputName {
  /** Whether compose() looks at the data. For the others, metadata is enough. */
  content: boolean;
}

/** The Secrets and ConfigMaps that compose() needs to see. A Tenant with a mistake outside its lists' entries needs none. */
export function namedInputs(tenant: Tenant, problems: Problem[] = validateResource('Tenant', tenant)): NamedInput[] {
  if (problems.length > 0) {
    const { tenant: rest, others } = validPartOf(tenant, problems);
    return others.length > 0 ? [] : namedInputs(rest, []);
  }
  const { spec } = tenant;
  const inputs = new Map<string, NamedInput>();
  const add = (names: InputName[], content: boolean): void => {
    for (const input of names) inputs.set(inputKey(input), { ...input, content });
  };
  add(named('Secret', spec.credsSecret?.name, spec.external?.caSecret?.name), false);
  for (const descriptor of Object.values(ITEMS))
    for (const entry of spec[descriptor.list] ?? []) add(descriptor.inputs(entry), false);
  if (spec.pools) add(named('Secret', ...podSecretsOf(spec).map((secret) => secret.name)), true);
  add(
    named('Secret', ...generableSecrets(tenant).map((secret) => generatedSecretName(tenant.metadata.name, secret))),
    true,
  );
  return [...inputs.values()];
}
