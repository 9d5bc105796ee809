# Completion of kernlight for bash. The command itself knows the words.
_kernlight() {
	local lines
	mapfile -t lines < <("$1" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
	COMPREPLY=()
	case ${lines[0]-} in
	files) compopt -o default ;;
	"command "*)
		if declare -F _command_offset >/dev/null; then
			_command_offset "${lines[0]#* }"
		else
			((COMP_CWORD > ${lines[0]#* })) || mapfile -t COMPREPLY < <(compgen -c -- "$2")
			compopt -o default
		fi
		;;
	*) COMPREPLY=("${lines[@]%%$'\t'*}") ;;
	esac
}
complete -F _kernlight kernlight
