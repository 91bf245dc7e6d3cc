import type { IdentityProviderApi, ProviderFacts } from '../../../backends/contract/sign-in.ts';
import type {
  IdentityProvider,
  IdentityProviderStatus as Status,
} from '../../../schemas/kinds/identity-provider/identity-provider.ts';
import type { Accounting } from '../../keys/accounting/holdings.ts';
import { deletion, type Action, type Plan } from '../../loop/action.ts';
import type { Context } from '../../loop/context.ts';
import type { Removal } from '../../loop/reconciler.ts';
import { notingRemoval, RemovalNotes, withNote } from '../../store/removal-notes.ts';
import { haveAllStartedSince, planRestart, readRunning, RESTART_RISKS, restarterOf } from './restarts.ts';
import { providersOf } from './values.ts';

function ending({ spec }: IdentityProvider, api: IdentityProviderApi, loading: string): Action<Status>[] {
  const { name, deletionPolicy } = spec;
  const isDeleted = deletionPolicy === 'Delete';
  const sessions = `Keys from earlier sign-ins work ${api.sessions}, and service accounts until they are deleted`;
  const run = async (): Promise<Status> => {
    await (isDeleted ? api.remove(name) : api.disable(name));
    return { endedAt: new Date().toISOString() };
  };
  const action: Action<Status> = {
    ...(isDeleted
      ? deletion(`identity provider ${name}`, run)
      : { verb: 'update', id: 'enabled', before: true, after: false, run }),
    risk: `nobody can sign in with ${name} any more: ${loading}. ${sessions}`,
    event: {
      type: 'Normal',
      reason: 'AccessEnded',
      message: `sign-in with ${name} ends when the server next starts. ${sessions}`,
    },
    protects: true,
    checkpoint: true,
  };
  return isDeleted ? [action] : withNote(action, notingRemoval('IdentityProvider', name));
}

/** Whether the server shows the provider as its removal leaves it. */
function looksEnded(provider: ProviderFacts | undefined, { spec }: IdentityProvider): boolean {
  return !provider || provider.isDeleted === true || (!provider.enabled && spec.deletionPolicy !== 'Delete');
}

async function planRemoval(item: IdentityProvider, context: Context, isLast: boolean): Promise<Plan<Status>> {
  const { spec, status = {} } = item;
  const api = providersOf(context.backend);
  const provider = (await api.list(true)).find(({ name }) => name === spec.name);
  if (provider?.isFixed) return { actions: [] };
  const running = await readRunning(api);
  const restarter = restarterOf(spec.allowRestart, context, api, running);
  const awaitsStart = status.endedAt !== undefined && !haveAllStartedSince(status.endedAt, running);
  // A server that shows only what it runs may have saved the provider since it started.
  const isSaved = api.showsSaved
    ? looksEnded(provider, item)
    : awaitsStart || (status.endedAt !== undefined && looksEnded(provider, item));
  if (!isSaved) return { actions: ending(item, api, RESTART_RISKS[restarter]) };

  // Of several servers, the one that answers may have restarted before the others.
  const isOffered = provider?.isOffered === true || (api.showsSaved && status.loaded === true && awaitsStart);
  const goesWithItsServers = isLast && context.store.spec.servers !== undefined;
  if (!isOffered || goesWithItsServers) return { actions: [] };
  return planRestart(restarter, running, status, 'endingRestartAt', 'people can sign in until the server starts again');
}

export const providerRemoval: Removal<IdentityProvider, Status> = {
  toRemove: ({ spec }) => (spec.deletionPolicy === 'Delete' ? `identity provider ${spec.name}` : undefined),
  toClose: ({ spec }) => ((spec.deletionPolicy ?? 'Retain') === 'Retain' ? `sign-in with ${spec.name}` : undefined),
  leavesOpen: (_item, isClosed) => (isClosed ? undefined : 'the provider stays: people go on signing in with it'),
  remembers: ['endedAt', 'endingRestartAt'] satisfies (keyof Status)[],
  plan: planRemoval,
};

export const providerAccounting: Accounting<IdentityProvider> = {
  isShareable: true,
  accessOf: ({ spec, status }) => (status?.owned ? [{ provider: spec.name }] : []),
  looksAfter: ({ spec, status }, { provider }) => status?.owned === true && spec.name === provider,

  async findLeftover({ provider: name = '' }, backend) {
    const api = providersOf(backend);
    const provider = (await api.list(true)).find((one) => one.name === name);
    // A server that shows only what it runs may have saved a provider that it has yet to load.
    const mayBeOn = provider ? provider.enabled && !provider.isFixed : !api.showsSaved;
    const run = async (): Promise<void> => {
      await new RemovalNotes(backend).write('IdentityProvider', name);
      await api.disable(name);
    };
    const what = `identity provider ${name} (people can sign in until the server is restarted)`;
    return { keys: [], closings: mayBeOn ? [{ what, run }] : [] };
  },
};
