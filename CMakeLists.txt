cmake_minimum_required(VERSION 3.22)
file(STRINGS python/kernlight/__init__.py version REGEX "^__version__")
string(REGEX MATCH "[0-9.]+" version ${version})
project(kernlight VERSION ${version} LANGUAGES C)

option(KERNLIGHT_TESTS "Build the C tests" OFF)
option(KERNLIGHT_WERROR "Treat warnings as errors" OFF)
option(KERNLIGHT_SANITIZE "Build with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE KL_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
                    -Wno-format-nonliteral -Wno-missing-field-initializers -Wvla
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
include_directories(src include)
if(KERNLIGHT_WERROR)
  add_compile_options(-Werror)
endif()
if(KERNLIGHT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(SQLite3 3.37 REQUIRED)
find_package(ZLIB REQUIRED)

# Everything that runs outside the traced program.
file(GLOB core_sources CONFIGURE_DEPENDS
     src/base/*.c src/spool/*.c src/store/*.c src/collect/*.c src/analyze/*.c src/export/*.c)
add_library(core STATIC ${core_sources})
target_link_libraries(core PUBLIC SQLite::SQLite3 ZLIB::ZLIB m)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(cli ${cli_sources})
target_link_libraries(cli PRIVATE core)
set_target_properties(cli PROPERTIES OUTPUT_NAME kernlight RUNTIME_OUTPUT_DIRECTORY bin)

# In a wheel the Python package is the install prefix.
if(SKBUILD)
  set(package_directory .)
  set(lib_from_package lib)
else()
  set(package_directory lib/kernlight)
  set(lib_from_package ..)
endif()
include(cmake/Recorder.cmake)
include(cmake/Install.cmake)

if(KERNLIGHT_TESTS)
  enable_testing()
  file(GLOB test_sources CONFIGURE_DEPENDS tests/c/test_*.c)
  foreach(source IN LISTS test_sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE core kernlight cmocka)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
endif()
