import { HIDDEN } from '../../../backends/contract/events.ts';
import { UNDECLARABLE, type ProviderFacts } from '../../../backends/contract/sign-in.ts';
import { permanent } from '../../../failures/failure.ts';
import type {
  IdentityProvider,
  IdentityProviderStatus as Status,
} from '../../../schemas/kinds/identity-provider/identity-provider.ts';
import { keyedDigest } from '../../../schemas/values/digest.ts';
import type { Context } from '../../loop/context.ts';
import type { Reconciler } from '../../loop/reconciler.ts';
import type { Survey } from '../../store/survey.ts';
import { sweepingAmong, unavailablePolicies } from '../user/policies.ts';
import { matches, planProvider, type DesiredProvider, type ObservedProvider } from './plan.ts';
import { providerAccounting, providerRemoval } from './removal.ts';
import { readRunning, restarterOf } from './restarts.ts';
import { namesIn, oidcOf, providersOf, valuesOf } from './values.ts';

const SECRET_FIELD = ['spec', 'credsSecret'];

async function resolve({ spec }: IdentityProvider, { backend, inputs, mode }: Context): Promise<DesiredProvider> {
  providersOf(backend);
  const { name, oidc, credsSecret, adopt, allowRestart } = spec;
  const secret = credsSecret && (await inputs.read('Secret', credsSecret.name, SECRET_FIELD));
  const clientSecret = secret && inputs.secret(secret, credsSecret.key ?? 'clientSecret', SECRET_FIELD);
  if (clientSecret && clientSecret !== clientSecret.trim()) {
    const message = `the client secret in Secret ${credsSecret?.name} has a space at one end: remove it`;
    throw permanent('InvalidSecret', message, SECRET_FIELD);
  }
  // A digest of the Secret's version would restart the server for a new label. The uid keeps guesses from being tested.
  const ofSecret = clientSecret && keyedDigest(secret.metadata.uid ?? '', clientSecret);
  return {
    name,
    values: { ...valuesOf(oidc), ...(clientSecret && { clientSecret }) },
    digest: inputs.digestOf([valuesOf(oidc), ofSecret]),
    adopt: Boolean(adopt || mode.adopts),
    adoptsAsShown: mode.isOneRun && mode.adopts,
    wasApplied: mode.isEarlierRevision,
    allowRestart,
  };
}

async function observe(desired: DesiredProvider, status: Status, context: Context): Promise<ObservedProvider> {
  const api = providersOf(context.backend);
  const named = async (fresh: boolean): Promise<ProviderFacts | undefined> =>
    (await api.list(fresh)).find(({ name }) => name === desired.name);
  // Uptime is read first, so that a provider that is offered is offered by the servers that it tells of.
  const running = await readRunning(api);
  // A shared listing can only confirm that all is well. Anything that leads to a write is read afresh.
  const recent = status.sent === desired.digest && !status.savedAt ? await named(false) : undefined;
  const provider = recent?.isOffered && matches(desired, recent, status) ? recent : await named(true);
  const isShown = matches(desired, provider, status);
  const [policies, had] = [namesIn(desired.values.policies), namesIn(provider?.values.policies)];
  const mayBeBack = provider?.enabled === false && !status.owned;
  return {
    provider,
    showsSaved: api.showsSaved,
    running,
    restarter: restarterOf(desired.allowRestart, context, api, running),
    whyUnusable: isShown ? await api.whyUnusable(desired) : undefined,
    unavailable: await unavailablePolicies(policies, had, context),
    sweeping: isShown ? undefined : await sweepingAmong(policies, context),
    wasRemoved: mayBeBack && (await context.removalNotes.read('IdentityProvider', desired.name)) !== undefined,
  };
}

function whyLeftOut({ enabled, isFixed, values }: ProviderFacts): string | undefined {
  if (isFixed) return "the server's variables define it";
  if (!enabled) return 'it is turned off';
  const unexpressed = UNDECLARABLE.filter((field) => field !== 'otherClaims' && values[field]);
  return unexpressed.length > 0 ? `no field expresses its ${unexpressed.join(', ')}` : undefined;
}

function surveyProvider(provider: ProviderFacts, survey: Survey): object[] {
  const { name, values, others } = provider;
  const why = whyLeftOut(provider);
  const leaveOut = (what: string, isWhole: boolean): void => survey.leaveOut('IdentityProvider', name, what, isWhole);
  if (why) leaveOut(why, true);
  if (why) return [];
  if (others.length > 0) leaveOut(`its ${others.join(', ')}`, false);
  if (values.otherClaims) leaveOut(`the rights from its claim ${values.otherClaims}, which would end`, false);
  const [entry, { clientSecret }] = [{ name, oidc: oidcOf(provider) }, values];
  if (!clientSecret) return survey.entry('IdentityProvider', entry);
  return survey.entryWithSecret('IdentityProvider', entry, clientSecret === HIDDEN ? undefined : { clientSecret });
}

export const identityProviderReconciler: Reconciler<IdentityProvider, Status, DesiredProvider, ObservedProvider> = {
  forTeams: 'closed',
  accounting: providerAccounting,
  resolve,
  observe,
  plan: planProvider,

  async survey(survey) {
    const all = (await survey.backend.identityProviders?.list(true)) ?? [];
    return all.toSorted((a, b) => (a.name < b.name ? -1 : 1)).flatMap((provider) => surveyProvider(provider, survey));
  },

  ownership: {
    claim: ({ name }) => ({ name }),
    namesOf: ({ spec }) => [spec.name],
    inherit: ({ managed }, ours) => ({ ...ours, owned: true, managed }),
  },

  removal: providerRemoval,
};
