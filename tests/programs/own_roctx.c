// A library with a ROCTx of its own inside, whose functions it exports.
int roctxRangePop(void)
{
	return 42;
}

int pop(void)
{
	return roctxRangePop() + 1;
}
