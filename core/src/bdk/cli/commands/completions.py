from attrs import frozen
from cleo.helpers import argument

from bdk.cli.command import Command
from bdk.errors import UsageError

# Each asks `bdk __complete` for lines of "word<TAB>description", and completes file names when it gives none.
SCRIPTS = {
    "bash": r"""_bdk() {
    local word description
    COMPREPLY=()
    while IFS=$'\t' read -r word description; do
        COMPREPLY+=("$word")
    done < <("${1/#\~/$HOME}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _bdk bdk
""",
    "zsh": r"""#compdef bdk
_bdk() {
    local -a found
    found=(${(f)"$(${~words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    found=(${found//:/\\:})
    found=(${found/$'\t'/:})
    if (( $#found )); then
        _describe bdk found
    else
        compset -P '--*='
        _files
    fi
}
if [[ $funcstack[1] == _bdk ]]; then _bdk "$@"; else compdef _bdk bdk; fi
""",
    "fish": r"""function __bdk_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -g __bdk_found (command bdk __complete $words[2..-1] "$current" 2>/dev/null)
    set -q __bdk_found[1]
end
complete -c bdk -e
complete -c bdk -f -n __bdk_complete -a '$__bdk_found'
""",
}


@frozen
class Script:
    shell: str
    script: str


class PrintCompletions(Command[Script]):
    """The script asks bdk at each Tab, so it knows the packs that you install later. Load it at start-up:

    bash, in ~/.bashrc:                   eval "$(bdk completions bash)"
    zsh, in ~/.zshrc after compinit:      eval "$(bdk completions zsh)"
    fish, in ~/.config/fish/config.fish:  bdk completions fish | source
    """

    arguments = [argument("shell", "bash, zsh or fish.")]

    async def perform(self) -> Script:
        shell = self.argument("shell").lower()
        if shell not in SCRIPTS:
            raise UsageError(f"There are no completions for '{shell}'. Choose bash, zsh or fish.")
        return Script(shell, SCRIPTS[shell])

    def render(self, result: Script) -> str:
        return result.script
