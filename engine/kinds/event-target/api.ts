import type { Backend } from '../../../backends/contract/backend.ts';
import { unsupported } from '../../../backends/contract/capabilities.ts';
import type { AuditTargetApi, EventTargetApi } from '../../../backends/contract/events.ts';
import { asFailure } from '../../../failures/failure.ts';
import { withUrlsMasked } from '../../../schemas/values/url-secrets.ts';

function throwMasked(error: unknown): never {
  const failure = asFailure(error);
  throw failure.with({}, withUrlsMasked(failure.message));
}

/** A server's errors quote the URLs of targets: the new one, the old one and those of others. Here they are masked. */
function masking(api: EventTargetApi): EventTargetApi {
  return {
    list: (fresh) => api.list(fresh).catch(throwMasked),
    whyDown: (target) => api.whyDown(target).then((why) => why && withUrlsMasked(why), throwMasked),
    write: (change) => api.write(change).catch(throwMasked),
    remove: (target) => api.remove(target).catch(throwMasked),
    restarts: api.restarts,
  };
}

export function eventTargetsOf({ eventTargets: api, capabilities }: Backend): EventTargetApi {
  if (!api) throw unsupported(capabilities, 'event targets');
  return masking(api);
}

export function auditTargetsOf({ auditTargets: api, capabilities }: Backend): AuditTargetApi {
  if (!api) throw unsupported(capabilities, 'an audit log');
  return { ...api, ...masking(api) };
}
