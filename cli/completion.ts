import { ShellCompDirective } from '@bomb.sh/tab';
import tab from '@bomb.sh/tab/commander';
import type { Command } from 'commander';

const { ShellCompDirectiveDefault: WITH_FILES, ShellCompDirectiveNoFileComp: WITHOUT_FILES } = ShellCompDirective;

/** Adds `completion`, and the hidden command that its scripts call. Call it once `program` has all its other commands. */
export function addCompletion(program: Command): void {
  const completion = tab(program, { completionCommandName: 'completion' });
  // The library tells every shell to offer no file names, and has no setting for that.
  Object.defineProperty(completion, 'directive', {
    get: () => (completion.completions.length > 0 ? WITHOUT_FILES : WITH_FILES),
    set: () => undefined,
  });
  program.commands
    .find((command) => command.name() === 'completion')
    ?.description('print a completion script')
    // The library's bash script prints errors when it is loaded twice, as by `source ~/.bashrc`, so those are hidden.
    .hook('preAction', ({ args: [shell] }) => {
      if (shell === 'bash') console.log('{');
    })
    .hook('postAction', ({ args: [shell] }) => {
      // That script also never turns the completion of file names on.
      if (shell === 'bash') console.log(`} 2>/dev/null\ncompopt -o default ${program.name()}`);
    })
    .addHelpText('after', '\nExample:\n  source <(tenantry completion bash)');
}
