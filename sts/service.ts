import type { Logger } from 'pino';
import type { KubeClient } from '../kube/client.ts';
import type { About } from '../schemas/keys/sts.ts';
import { Exchange } from './exchange.ts';
import { Reachability } from './reachability.ts';
import { reviewTrial } from './review.ts';
import { Roles } from './roles.ts';
import { Sessions } from './sessions.ts';
import { RateLimits } from './rate-limits.ts';
import { Signatures } from './signatures.ts';

export interface StsOptions {
  stsNamespace: string;
  watchNamespaces?: string[];
  namespaceRate: number;
  requestTimeout: number;
}

interface StsService {
  exchange: Exchange;
  about: () => Promise<About>;
  /** Resolves once the caches are filled. They are kept current until `signal` aborts. */
  start: (signal: AbortSignal) => Promise<void>;
}

export function stsService(client: KubeClient, options: StsOptions, log: Logger): StsService {
  const { stsNamespace: namespace, watchNamespaces = [] } = options;
  const signatures = new Signatures(client);
  const roles = new Roles(client, namespace, watchNamespaces, log);
  const sessions = new Sessions(options.requestTimeout);
  const mayReview = reviewTrial(client);
  const reach = new Reachability((server) => sessions.answers(server));
  return {
    exchange: new Exchange({ client, signatures, limits: new RateLimits(options.namespaceRate), roles, sessions }),
    about: async () => ({
      namespace,
      watched: watchNamespaces,
      mayReviewTokens: await mayReview(),
      reaches: await reach.of(roles.servers()),
    }),
    async start(signal) {
      if (!(await signatures.load()))
        log.warn('cannot read /openid/v1/jwks of the API server: until it can, all pods share a low rate');
      await roles.start(signal);
    },
  };
}
