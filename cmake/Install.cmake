# Every installed file finds the others by relative paths, so an install can be moved.

include(CMakePackageConfigHelpers)

install(TARGETS cli DESTINATION bin)
if(SKBUILD)
  install(TARGETS cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
install(TARGETS kernlight EXPORT kernlight DESTINATION lib)
install(DIRECTORY include/kernlight DESTINATION include)
install(DIRECTORY python/kernlight/ DESTINATION ${package_directory} PATTERN __pycache__ EXCLUDE)

# Lets the folder of `kernlight config --python-path` lead to these files of modules and packages.
function(forward_modules)
  foreach(file IN LISTS ARGN)
    get_filename_component(folder ${file} DIRECTORY)
    configure_file(cmake/forward.py lib/kernlight/_path/${file} COPYONLY)
    install(FILES ${PROJECT_BINARY_DIR}/lib/kernlight/_path/${file}
            DESTINATION ${package_directory}/_path/${folder})
  endforeach()
endfunction()
forward_modules(kernlight/__init__.py)

if(SKBUILD)
  set(share ${SKBUILD_DATA_DIR}/share)
else()
  set(share share)
endif()
install(FILES data/completion.bash RENAME kernlight DESTINATION ${share}/bash-completion/completions)
install(FILES data/completion.zsh RENAME _kernlight DESTINATION ${share}/zsh/site-functions)
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT kernlight.1 COMMAND cli config --man-page > kernlight.1 DEPENDS cli)
  add_custom_target(manual ALL DEPENDS kernlight.1)
  install(FILES ${PROJECT_BINARY_DIR}/kernlight.1 DESTINATION ${share}/man/man1)
endif()

configure_file(cmake/kernlight.pc.in kernlight.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kernlight.pc DESTINATION lib/pkgconfig)

write_basic_package_version_file(kernlightConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/kernlightConfigVersion.cmake DESTINATION lib/cmake/kernlight)
install(EXPORT kernlight NAMESPACE kernlight:: FILE kernlightConfig.cmake
        DESTINATION lib/cmake/kernlight)
