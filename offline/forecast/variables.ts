import { looksSecret } from '../../functions/compose/servers/pods/pod-secrets.ts';
import type { Variable } from '../../schemas/tenant/servers.ts';
import { withUrlsMasked } from '../../schemas/values/url-secrets.ts';

/** A Tenant's `env` as a plan may show it. A secret that `others` does not have is marked, so that its change shows. */
export function shownVariables(env: Variable[] | undefined, others?: Variable[]): Variable[] | undefined {
  return env?.map((variable) => {
    const { name, value } = variable;
    const shown = value && (looksSecret(name) ? '[redacted]' : withUrlsMasked(value));
    if (shown === value) return variable;
    const hasChanged = others?.some((other) => other.name === name && other.value !== value);
    return { name, value: hasChanged ? `${shown} (changed)` : shown };
  });
}
