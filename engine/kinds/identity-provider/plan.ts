import { HIDDEN } from '../../../backends/contract/events.ts';
import type { ProviderChange, ProviderFacts, ProviderValues } from '../../../backends/contract/sign-in.ts';
import { permanent, type Failure } from '../../../failures/failure.ts';
import type { IdentityProviderStatus as Status } from '../../../schemas/kinds/identity-provider/identity-provider.ts';
import { refuse, type Action, type Plan } from '../../loop/action.ts';
import { alreadyExists } from '../../loop/refusals.ts';
import { forgettingRemoval } from '../../store/removal-notes.ts';
import { withRemovedCleared } from '../event-target/values.ts';
import { policyObstacle, widening, type Sweeping, type Unavailable } from '../user/policies.ts';
import {
  hasNoneStartedSince,
  haveAllStartedSince,
  planRestart,
  RESTART_RISKS,
  type Restarter,
  type Running,
} from './restarts.ts';
import { differingFields, namesIn, providersOf, shown } from './values.ts';

export interface DesiredProvider extends ProviderChange {
  /** A keyed digest of the values. */
  digest: string;
  adopt: boolean;
  /** A provider that shows all its values as declared is taken over without a write. */
  adoptsAsShown?: boolean;
  /** It is an earlier revision, whose secret the server is taken to have. */
  wasApplied?: boolean;
  allowRestart: boolean | undefined;
}

export interface ObservedProvider {
  provider: ProviderFacts | undefined;
  /** `provider` has the values that are saved, and not those that the running server has. */
  showsSaved: boolean;
  running: Running;
  restarter: Restarter;
  /** Why the server could not load it now. */
  whyUnusable?: Failure;
  unavailable: Unavailable;
  sweeping?: Sweeping;
  /** We turned it off when it left Git. */
  wasRemoved?: boolean;
}

const setFieldsOf = (values: ProviderValues): string[] => Object.keys(values).filter((field) => values[field]);

export function matches(desired: DesiredProvider, provider: ProviderFacts | undefined, status: Status): boolean {
  return (
    provider?.enabled === true &&
    differingFields(withRemovedCleared(desired.values, status.managed), provider).length === 0
  );
}

/** Even a provider that looks right is sent once: the server may have saved other values than it shows. */
function wasSent(desired: DesiredProvider, provider: ProviderFacts | undefined, status: Status): boolean {
  if (status.sent !== undefined) return status.sent === desired.digest;
  if (desired.wasApplied) return true;
  const showsAll = Object.keys(desired.values).every((field) => provider?.values[field] !== HIDDEN);
  return desired.adoptsAsShown === true && showsAll && !provider?.hasUnloadedChange;
}

function whoGetsIn({ values }: DesiredProvider, { provider, sweeping }: ObservedProvider): string[] {
  const { issuer, clientId, claim, policies } = values;
  const isSameCrowd = provider?.enabled && provider.values.issuer === issuer && provider.values.clientId === clientId;
  const [had, has] = [isSameCrowd ? namesIn(provider.values.policies) : [], namesIn(policies)];
  const gained = has.filter((name) => !had.includes(name));
  if (gained.length > 0)
    return [`everyone who can sign in at ${issuer} gets ${gained.join(', ')}`, widening(had, has, sweeping) ?? ''];
  const isNewClaim = claim && !(isSameCrowd && provider.values.claim === claim);
  return isNewClaim ? [`the claim ${claim} of ${issuer} can give any policy that the server has`] : [];
}

function writing(desired: DesiredProvider, observed: ObservedProvider, status: Status): Action<Status> {
  const { name, digest } = desired;
  const { showsSaved, running, restarter } = observed;
  const provider = observed.provider?.isDeleted ? undefined : observed.provider;
  const values = withRemovedCleared(desired.values, status.managed);
  const fields = provider ? differingFields(values, provider) : Object.keys(values);
  const isRepair = status.sent === digest && status.loaded === true && !matches(desired, provider, status);
  // No server has started since the saved values were changed by hand, so all still run with ours.
  const isStillLoaded = isRepair && showsSaved && status.loadedAt && hasNoneStartedSince(status.loadedAt, running);
  const stateOf = (enabled: boolean): object => (provider?.enabled === false ? { enabled } : {});
  const risks = [...whoGetsIn(desired, observed), isStillLoaded ? '' : RESTART_RISKS[restarter]];
  return {
    verb: provider ? 'update' : 'create',
    id: 'oidc',
    before: provider && { ...stateOf(false), ...shown(provider.values, fields, '(the old one)') },
    after: { ...stateOf(true), ...shown(values, fields, '(from the Secret)') },
    risk: risks.filter(Boolean).join('; ') || undefined,
    category: isRepair && !status.savedAt ? 'restoring' : undefined,
    intent: { owned: true },
    manages: setFieldsOf(desired.values),
    outcome: { sent: '' },
    checkpoint: true,
    async run({ backend }) {
      await providersOf(backend).write({ name, values });
      if (isStillLoaded) return { sent: digest };
      const restartedAt = status.sent === digest ? status.restartedAt : undefined;
      return { sent: digest, savedAt: new Date().toISOString(), loadedAt: undefined, restartedAt };
    },
  };
}

function whyNotOurs(desired: DesiredProvider, observed: ObservedProvider, status: Status): Failure | undefined {
  const { name, values, adopt } = desired;
  const { provider, wasRemoved } = observed;
  if (provider?.isFixed)
    return permanent('Protected', `the server's variables define ${name}: remove those, or this entry`);
  if (!provider || provider.isDeleted || status.owned || adopt || wasRemoved) return undefined;
  const [field] = differingFields(values, provider);
  if (field) return alreadyExists(`identity provider ${name}`, `with another ${field}`);
  return provider.enabled ? undefined : alreadyExists(`identity provider ${name}`, 'turned off');
}

function factsAtRest({ values, digest }: DesiredProvider, observed: ObservedProvider, { loadedAt }: Status): Status {
  const { provider, showsSaved, running } = observed;
  const isSameRun = loadedAt !== undefined && hasNoneStartedSince(loadedAt, running);
  return {
    owned: true,
    managed: setFieldsOf(values).sort(),
    sent: digest,
    roleArn: provider?.roleArn,
    loadedAt: showsSaved && !isSameRun ? running.now : loadedAt,
    savedAt: undefined,
    restartedAt: undefined,
  };
}

function nextStep(desired: DesiredProvider, observed: ObservedProvider, status: Status): Plan<Status> {
  const { provider, showsSaved, running, restarter, whyUnusable } = observed;
  const [isSent, isShown] = [wasSent(desired, provider, status), matches(desired, provider, status)];
  const awaitsStart = status.savedAt !== undefined && !haveAllStartedSince(status.savedAt, running);
  const isLoaded = isSent && isShown && provider?.isOffered && !(showsSaved && awaitsStart);
  if (isLoaded)
    return {
      actions: [],
      facts: factsAtRest(desired, observed, status),
      obstacle: whyUnusable ?? policyObstacle(observed.unavailable),
    };
  const isSaved = isSent && (showsSaved ? isShown : awaitsStart);
  if (isSaved && whyUnusable) return refuse(whyUnusable);
  const why = 'the server has saved the provider, and loads it only when it starts';
  if (isSaved) return planRestart(restarter, running, status, 'restartedAt', why);
  // A policy that is missing holds up a new provider, and never a change that may narrow one that is in use.
  const obstacle = policyObstacle(observed.unavailable);
  if (obstacle && !provider?.enabled) return refuse(obstacle);
  const forgetting = observed.wasRemoved ? [forgettingRemoval<Status>('IdentityProvider', desired.name)] : [];
  return { actions: [writing(desired, observed, status), ...forgetting.map((one) => ({ ...one, needs: ['oidc'] }))] };
}

export function planProvider(desired: DesiredProvider, observed: ObservedProvider, earlier: Status): Plan<Status> {
  const refusal = whyNotOurs(desired, observed, earlier);
  if (refusal) return refuse(refusal);
  // Under apply, an entry can come back while its removal waits for a restart.
  const sent = earlier.endedAt ? '' : earlier.sent;
  const plan = nextStep(desired, observed, { ...earlier, sent });
  const loaded = observed.provider?.isOffered ?? false;
  return { ...plan, facts: { sent, loaded, endedAt: undefined, endingRestartAt: undefined, ...plan.facts } };
}
