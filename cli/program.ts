import { Command } from 'commander';
import { serverCommands } from './definitions/servers.ts';
import type { CommandDefinition } from './definitions/definition.ts';
import { tierCommands } from './definitions/tiers.ts';
import { toolCommands } from './definitions/tools.ts';
import { UserError } from '../failures/user-error.ts';
import { addCompletion } from './completion.ts';
import { VERSION } from '../offline/version.ts';

function add(parent: Command, definition: CommandDefinition): void {
  const command = parent.command(definition.usage).description(definition.summary);
  const files = definition.usage.includes('file...') ? '\nA file can also be a folder, or - for standard input.\n' : '';
  command.addHelpText('after', `${files}\nExample:\n  ${definition.example}`);
  for (const option of definition.options) command.addOption(option);
  command.action(async () => {
    const invalid = Object.values(command.opts()).find((value) => value instanceof UserError);
    if (invalid) throw invalid;
    await (await definition.load()).run(command.opts<never>(), command.args);
  });
}

export function program(): Command {
  const root = new Command('tenantry')
    .description('Keeps RustFS, MinIO, Garage or any S3 server matching a Tenant in Git.')
    .version(VERSION);
  for (const definition of [...serverCommands(), ...toolCommands()]) add(root, definition);
  const tier = root.command('tier').description('check a tier, or bring its objects back');
  for (const definition of tierCommands()) add(tier, definition);
  addCompletion(root);
  return root;
}
