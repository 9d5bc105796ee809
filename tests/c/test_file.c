// Output files appear whole or not at all, and a path that cannot work is refused at once.
#include <errno.h>
#include <sys/wait.h>

#include "base/output.h"
#include "support.h"

static const struct kl_file_kind kept = { "a word", "^[a-z]+$", .is_trace = true };

static struct kl_output *start_as(const struct kl_file_kind *kind, const char *path,
				  const char *text)
{
	struct kl_output *output = NULL;
	assert_ok(kl_output_open(path, kind, &output));
	assert_true(kl_write_all(kl_output_fd(output), text, strlen(text), -1));
	return output;
}

static struct kl_output *start_output(const char *path, const char *text)
{
	return start_as(&kept, path, text);
}

static void replace(const char *path, const char *text, bool keep_old)
{
	KL_SCOPED(kl_output_close)
	struct kl_output *output = start_as(keep_old ? &kept : &kl_kind_plain_text, path, text);
	assert_ok(kl_output_commit(output));
}

static struct kl_error *try_path(const char *path)
{
	KL_SCOPED(kl_output_close) struct kl_output *output = NULL;
	return kl_output_open(path, &kept, &output);
}

static void reads_and_writes_are_whole_or_fail(KL_UNUSED void **state)
{
	KL_SCOPED(close) int fd = open("file", O_CREAT | O_RDWR | O_CLOEXEC, 0666);
	assert_true(kl_write_all(fd, "abcd", 4, -1));
	assert_true(kl_write_all(fd, "X", 1, 1));
	assert_true(kl_write_all(fd, "ef", 2, -1));
	char bytes[8] = "";
	assert_true(kl_read_all(fd, bytes, 5, 1));
	assert_string_equal(bytes, "Xcdef");
	assert_false(kl_read_all(fd, bytes, 6, 1));
	assert_int_equal(errno, EIO);

	limit_file_size(8);
	int number = kl_write_all(fd, "ghijk", 5, -1) ? 0 : errno;
	limit_file_size(RLIM_INFINITY);
	assert_int_equal(number, EFBIG);
}

static void a_file_appears_when_it_is_committed(KL_UNUSED void **state)
{
	KL_SCOPED(kl_output_close) struct kl_output *output = start_output("out", "new");
	assert_int_equal(access("out", F_OK), -1);
	assert_true(fcntl(kl_output_fd(output), F_GETFD) & FD_CLOEXEC);
	assert_ok(kl_output_commit(output));
	assert_string_equal(listing(), "out");
	assert_string_equal(file_text("out"), "new");
}

static void old_traces_are_kept(KL_UNUSED void **state)
{
	write_file("out", "first");
	replace("out", "second", false);
	assert_string_equal(listing(), "out");
	replace("out", "third", true);
	assert_string_equal(file_text("out.old"), "second");
	replace("out", "fourth", true);
	assert_string_equal(file_text("out.old"), "third");
	assert_string_equal(file_text("out"), "fourth");
	assert_string_equal(file_text("out.old.1"), "second");
	assert_string_equal(listing(), "out out.old out.old.1");
}

static void an_abandoned_output_changes_nothing(KL_UNUSED void **state)
{
	write_file("out", "old");
	kl_output_close(start_output("out", "new"));

	struct kl_output *output = start_output("out", "new");
	const char *temporary = NULL;
	assert_ok(kl_output_name(output, &temporary));
	assert_string_equal(file_text(temporary), "new");
	kl_output_close(output);
	assert_string_equal(listing(), "out");
	assert_string_equal(file_text("out"), "old");
}

static void a_killed_writer_leaves_nothing(KL_UNUSED void **state)
{
	KL_SCOPED(close) int unnamed = open(".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
	if (unnamed < 0)
		skip();
	pid_t child = fork();
	if (!child) {
		struct kl_output *output;
		_exit(kl_output_open("out", &kept, &output) || raise(SIGKILL));
	}
	int status;
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSIGNALED(status));
	assert_string_equal(listing(), "");
}

static void a_link_is_written_through(KL_UNUSED void **state)
{
	write_file("target", "old");
	assert_int_equal(symlink("target", "link"), 0);
	replace("link", "new", true);
	assert_string_equal(file_text("target"), "new");
	assert_string_equal(listing(), "link target target.old");
}

static void a_change_of_directory_does_not_move_the_file(KL_UNUSED void **state)
{
	KL_SCOPED(kl_output_close) struct kl_output *output = start_output("out", "new");
	assert_int_equal(mkdir("elsewhere", 0777) || chdir("elsewhere"), 0);
	assert_ok(kl_output_commit(output));
	assert_string_equal(listing(), "");
	assert_string_equal(file_text("../out"), "new");
}

static void a_result_that_cannot_be_put_in_place_is_kept(KL_UNUSED void **state)
{
	// The name leaves no room for a number, and an older file turns up only after the check.
	char path[NAME_MAX - 3] = "", old[NAME_MAX + 1];
	memset(path, 'n', sizeof(path) - 1);
	snprintf(old, sizeof(old), "%s.old", path);
	write_file(path, "old");
	struct kl_output *output = start_output(path, "new");
	const char *name = NULL;
	assert_ok(kl_output_name(output, &name));
	KL_SCOPED(free) char *temporary = strdup(name);
	write_file(old, "older");
	assert_fails(kl_output_commit(output), temporary);
	kl_output_close(output);
	assert_string_equal(file_text(temporary), "new");
	assert_string_equal(file_text(path), "old");
	assert_string_equal(file_text(old), "older");
	assert_fails(try_path(path), "File name too long");
}

static void bad_paths_are_refused_with_a_remedy(KL_UNUSED void **state)
{
	write_file("file", "old");
	assert_int_equal(mkdir("folder", 0777) || mkfifo("pipe", 0666), 0);
	char long_name[NAME_MAX + 1] = "";
	memset(long_name, 'n', NAME_MAX);

	assert_fails(try_path("no/out"), "no/out: No such file or directory; check the path");
	assert_fails(try_path("no/"), "no/: No such file or directory; check the path");
	assert_fails(try_path(""), "'': No such file or directory; check the path");
	assert_fails(try_path("file/out"), "file/out: Not a directory; check the path");
	assert_fails(try_path("folder"), "folder: it is a directory; name a file");
	assert_fails(try_path("pipe"), "pipe: it is not a regular file; name a file");
	assert_fails(try_path(long_name), "File name too long; check the path");
	assert_string_equal(listing(), "file folder pipe");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(reads_and_writes_are_whole_or_fail),
		scratch_test(a_file_appears_when_it_is_committed),
		scratch_test(old_traces_are_kept),
		scratch_test(an_abandoned_output_changes_nothing),
		scratch_test(a_killed_writer_leaves_nothing),
		scratch_test(a_link_is_written_through),
		scratch_test(a_change_of_directory_does_not_move_the_file),
		scratch_test(a_result_that_cannot_be_put_in_place_is_kept),
		scratch_test(bad_paths_are_refused_with_a_remedy),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
