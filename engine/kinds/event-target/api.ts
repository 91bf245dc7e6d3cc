import type { Backend } from '../../../backends/contract/backend.ts';
import { unsupported } from '../../../backends/contract/capabilities.ts';
import type { EventTargetApi } from '../../../backends/contract/events.ts';
import { asFailure } from '../../../failures/failure.ts';
import { withUrlsMasked } from '../../../schemas/values/url-secrets.ts';

function throwMasked(error: unknown): never {
  const failure = asFailure(error);
  throw failure.with({}, withUrlsMasked(failure.message));
}

/** A server's errors quote the URLs of targets: the new one, the old one and those of others. Here they are masked. */
export function eventTargetsOf({ eventTargets: api, capabilities }: Backend): EventTargetApi {
  if (!api) throw unsupported(capabilities, 'event targets');
  return {
    list: (fresh) => api.list(fresh).catch(throwMasked),
    whyDown: (target) => api.whyDown(target).then((why) => why && withUrlsMasked(why), throwMasked),
    write: (change) => api.write(change).catch(throwMasked),
    remove: (target) => api.remove(target).catch(throwMasked),
    restarts: api.restarts,
  };
}
