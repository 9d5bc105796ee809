#compdef kernlight
# Completion of kernlight for zsh. The command itself knows the words.
_kernlight() {
	local -a typed lines
	typed=("${(@)words[2,CURRENT]}")
	if compset -P 1 '--*='; then
		typed[-1]=("${IPREFIX%=}" "$PREFIX")
	fi
	lines=(${(f)"$($words[1] complete -- "${(@)typed}" 2>/dev/null)"})
	case $lines[1] in
	files) _files ;;
	"command "*)
		shift ${lines[1]#* } words
		((CURRENT -= ${lines[1]#* }))
		_normal
		;;
	*)
		lines=(${${lines//$'\t'/:}%:})
		_describe kernlight lines
		;;
	esac
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
	_kernlight "$@"
else
	compdef _kernlight kernlight
fi
